//! The network interfaces. Wire types stop here.

pub mod debug;
pub mod envoy;
pub mod grpc;
pub mod health;
pub mod http;
pub mod quota;
pub mod v1;

use std::sync::Arc;

use crate::decision::{Decider, Decision, Receipt, Request, RequestError, Snapshot};
use crate::telemetry::Telemetry;
use health::Health;

/// What the interfaces share.
pub struct Api {
    pub decider: Arc<Decider>,
    pub telemetry: Arc<Telemetry>,
    pub health: Health,
    pub envoy: envoy::Options,
}

impl Api {
    /// Decides a caller's request, and takes note of it for the metrics and the console.
    pub fn decide<'r>(
        &self,
        snapshot: &'r Snapshot,
        request: &Request,
    ) -> impl Future<Output = Result<Decision<'r>, RequestError>> {
        self.decide_with(snapshot, request, Receipt::None)
    }

    async fn decide_with<'r>(
        &self,
        snapshot: &'r Snapshot,
        request: &Request,
        receipt: Receipt<'_>,
    ) -> Result<Decision<'r>, RequestError> {
        let result = self.decider.decide_with(snapshot, request, receipt).await;
        self.telemetry.decided(request, &result);
        result
    }
}
