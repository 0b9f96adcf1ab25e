//! Lets tools such as grpcurl learn a port's services from the port.

use tonic::service::Routes;
use tonic_reflection::server::{Builder, Error};

/// Adds both versions of the reflection service, which list `services`.
pub fn describing(services: &[&str], routes: Routes) -> Result<Routes, Error> {
    let reflection = || {
        let builder = Builder::configure()
            .register_encoded_file_descriptor_set(ration_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        services.iter().fold(builder, |builder, &name| builder.with_service_name(name))
    };
    Ok(routes.add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?))
}
