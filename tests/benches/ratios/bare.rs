//! The yardstick: tonic's own server and the generated service, returning one fixed status.

use std::net::SocketAddr;
use std::thread;

use ration_proto::rls::rate_limit_response::rate_limit::Unit;
use ration_proto::rls::rate_limit_response::{Code, DescriptorStatus, RateLimit};
use ration_proto::rls::rate_limit_service_server::{RateLimitService, RateLimitServiceServer};
use ration_proto::rls::{RateLimitRequest, RateLimitResponse};
use ration_proto::well_known::Duration;
use tokio::runtime::Builder;
use tonic::transport::Server;
use tonic::{Request, Response, Status};

struct Fixed;

#[tonic::async_trait]
impl RateLimitService for Fixed {
    async fn should_rate_limit(&self, _: Request<RateLimitRequest>) -> Result<Response<RateLimitResponse>, Status> {
        let limit = RateLimit { requests_per_unit: 1_000_000_000, unit: Unit::Hour.into(), ..Default::default() };
        let status = DescriptorStatus {
            code: Code::Ok.into(),
            current_limit: Some(limit),
            limit_remaining: 999_999_999,
            duration_until_reset: Some(Duration { seconds: 1800, nanos: 0 }),
            quota: None,
        };
        Ok(Response::new(RateLimitResponse { overall_code: status.code, statuses: vec![status], ..Default::default() }))
    }
}

/// Chooses its runtime as Ration does.
pub fn serve(address: SocketAddr) {
    let one_core = thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    let mut runtime = if one_core { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let server = Server::builder().add_service(RateLimitServiceServer::new(Fixed)).serve(address);
    runtime.enable_all().build().unwrap().block_on(server).unwrap();
}
