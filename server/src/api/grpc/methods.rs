//! Which methods the gRPC port has, and which of them take the fast path.

use std::sync::Arc;

use ration_proto::envoy::rlqs::rate_limit_quota_service_server;
use ration_proto::rls::rate_limit_service_server;
use ration_proto::v1::limiter_server;
use tonic::service::Routes;
use tonic::{Code, Status};
use tonic_health::pb::health_server::{self, HealthServer};
use tonic_health::server::HealthService;

use super::unary::Incoming;
use super::{Call, reflection};
use crate::api::Api;
use crate::decision::RequestError;

/// The services that reflection lists.
const SERVICES: &[&str] = &[
    rate_limit_service_server::SERVICE_NAME,
    limiter_server::SERVICE_NAME,
    rate_limit_quota_service_server::SERVICE_NAME,
    health_server::SERVICE_NAME,
];

pub(super) fn fast(path: &str) -> Option<fn(Incoming<'_>) -> Option<Call<'_>>> {
    Some(match path {
        "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit" => {
            |call| call.answer("ShouldRateLimit", Api::should_rate_limit)
        }
        "/ration.v1.Limiter/Check" => |call| call.answer("Check", Api::check),
        "/ration.v1.Limiter/CheckMany" => |call| call.answer("CheckMany", Api::check_many),
        "/ration.v1.Limiter/Peek" => |call| call.answer("Peek", Api::peek),
        "/ration.v1.Limiter/Report" => |call| call.answer("Report", Api::report),
        "/ration.v1.Limiter/Refund" => |call| call.answer("Refund", Api::refund),
        "/ration.v1.Limiter/Reserve" => |call| call.answer("Reserve", Api::reserve),
        "/ration.v1.Limiter/Settle" => |call| {
            let api = Arc::clone(call.api);
            call.answer("Settle", |_, wire, timeout| api.settle(wire, timeout))
        },
        _ => return None,
    })
}

pub(super) fn tonic_routes(api: &Arc<Api>) -> Result<Routes, tonic_reflection::server::Error> {
    let health = HealthServer::new(HealthService::from_health_reporter(api.health.reporter.clone()));
    let routes = Routes::new(health).add_service(crate::api::quota::service(&api.decider));
    Ok(reflection::describing(SERVICES, routes)?.prepare())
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
