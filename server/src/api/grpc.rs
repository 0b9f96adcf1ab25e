//! The gRPC port. Decisions are answered straight from the HTTP/2 connection, since tonic's layers
//! cost more than deciding does; every other method goes to tonic.

mod connection;
mod fallback;
pub mod framing;
mod unary;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use tonic::service::Routes;
use tonic::{Code, Status};
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::HealthService;

use super::Api;
use super::listener::{Listener, Shutdown};
use crate::decision::RequestError;

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// How long a handshake, or the rest of a message that has begun, may take.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);

const SHOULD_RATE_LIMIT: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

#[derive(Clone, Debug)]
pub struct Options {
    /// A connection is asked to reconnect at about this age, so that new replicas get traffic.
    pub max_age: Duration,
    /// How long it then has to finish its calls.
    pub max_age_grace: Duration,
}

struct Server {
    api: Arc<Api>,
    routes: Routes,
    options: Options,
    shutdown: Shutdown,
}

pub fn serve(
    listener: Listener,
    api: Arc<Api>,
    options: Options,
    shutdown: &Shutdown,
) -> Result<(), tonic_reflection::server::Error> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(ration_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let routes = Routes::new(HealthServer::new(HealthService::from_health_reporter(api.health.reporter.clone())))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .prepare();
    let server = Arc::new(Server { api, routes, options, shutdown: shutdown.clone() });
    listener.spawn(shutdown, move |stream| connection::serve(Arc::clone(&server), stream));
    Ok(())
}

type Call<'s> = std::pin::Pin<Box<dyn Future<Output = ()> + Send + 's>>;

impl Server {
    /// The work of one call, unless it has been handed to tonic.
    fn dispatch(&self, request: http::Request<RecvStream>, respond: SendResponse<Bytes>) -> Option<Call<'_>> {
        match request.uri().path() {
            SHOULD_RATE_LIMIT => {
                unary::call(request, respond, |message, timeout| self.api.should_rate_limit(message, timeout))
            }
            _ => {
                self.shutdown.tasks.spawn(fallback::call(
                    self.routes.clone(),
                    request,
                    respond,
                    self.shutdown.signal.clone(),
                ));
                None
            }
        }
    }
}

impl From<RequestError> for Status {
    fn from(error: RequestError) -> Self {
        let code = match error {
            // As envoyproxy/ratelimit answers them.
            RequestError::NoDomain | RequestError::NoDescriptors | RequestError::NoRules => Code::Unknown,
            _ => Code::InvalidArgument,
        };
        Self::new(code, error.to_string())
    }
}
