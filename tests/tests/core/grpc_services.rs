//! Health and reflection, on the same port as the rate-limit service.

use ration_tests::{Ration, block_on, channel, per_user};
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

const SERVICE: &str = "envoy.service.ratelimit.v3.RateLimitService";

pub fn health(ration: &Ration, service: &str) -> Result<ServingStatus, Status> {
    let mut client = HealthClient::new(ration.client().0.clone());
    block_on(client.check(HealthCheckRequest { service: service.into() })).map(|reply| reply.into_inner().status())
}

fn reflect(ration: &Ration, question: MessageRequest) -> MessageResponse {
    let mut client = ServerReflectionClient::new(channel(ration.grpc));
    let question = ServerReflectionRequest { host: String::new(), message_request: Some(question) };
    let mut answers = block_on(client.server_reflection_info(tokio_stream::once(question))).unwrap().into_inner();
    block_on(answers.message()).unwrap().unwrap().message_response.unwrap()
}

#[test]
fn health_knows_the_server_and_the_name_ratelimit() {
    let ration = per_user(1).start();
    assert_eq!(health(&ration, "").unwrap(), ServingStatus::Serving);
    assert_eq!(health(&ration, "ratelimit").unwrap(), ServingStatus::Serving);
    assert_eq!(health(&ration, "other").unwrap_err().code(), Code::NotFound);
}

#[test]
fn reflection_lists_and_describes_the_services() {
    let ration = per_user(1).start();
    let MessageResponse::ListServicesResponse(list) = reflect(&ration, MessageRequest::ListServices(String::new()))
    else {
        panic!("no list of services");
    };
    for name in [SERVICE, "grpc.health.v1.Health"] {
        assert!(list.service.iter().any(|service| service.name == name), "{name} is not in {list:?}");
    }

    for (question, word) in [
        (MessageRequest::FileContainingSymbol(SERVICE.into()), "ShouldRateLimit"),
        (MessageRequest::FileByFilename("google/protobuf/wrappers.proto".into()), "UInt64Value"),
    ] {
        let MessageResponse::FileDescriptorResponse(files) = reflect(&ration, question) else {
            panic!("no file with {word}");
        };
        assert!(String::from_utf8_lossy(&files.file_descriptor_proto[0]).contains(word));
    }
}
