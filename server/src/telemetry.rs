//! What the server says about itself.

pub mod logs;

use std::sync::Arc;
use std::time::Duration;

use crate::api::listener::Shutdown;
use crate::decision::{Decider, Decision, Request, RequestError};
use crate::rules::Rules;
use crate::settings::Settings;

/// The log target of the few events that an operator wants to see even at the level `warn`.
pub const LIFECYCLE: &str = "ration";

#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {}

pub struct Telemetry;

/// A gRPC call on the fast path, from its headers to its answer.
pub struct ObservedCall;

impl ObservedCall {
    pub async fn run<T>(
        self,
        answer: impl Future<Output = Result<T, tonic::Status>> + Unpin,
    ) -> Result<T, tonic::Status> {
        answer.await
    }
}

impl Telemetry {
    pub async fn start(
        settings: &Settings,
        _decider: &Arc<Decider>,
        _shutdown: &Shutdown,
    ) -> Result<Arc<Self>, TelemetryError> {
        logs::init(settings.logging.log_level, settings.logging.log_format);
        Ok(Arc::new(Self))
    }

    pub fn start_call(&self, _method: &'static str, _headers: &http::HeaderMap) -> ObservedCall {
        ObservedCall
    }

    /// Counts a gRPC call that tonic answers, such as a health check.
    pub fn count_other_call(&self, _path: &str) {}

    pub fn observe_http(self: &Arc<Self>, routes: axum::Router) -> axum::Router {
        routes
    }

    pub fn decided(&self, _request: &Request, _result: &Result<Decision<'_>, RequestError>) {}

    /// How long the store took over a batch, or None if it failed.
    pub fn batch_sent(&self, _took: Option<Duration>) {}

    /// Called before new rules take effect.
    pub fn config_loaded(&self, _rules: &Rules) {}

    pub fn config_failed(&self) {}

    /// Sends what has not been exported yet.
    pub async fn flush(&self) {}
}
