//! What the server says about itself.

pub mod counts;
mod hits;
pub mod logs;
mod series;
pub mod timer;
mod totals;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use totals::{RuleTotals, StoreTotals};

use crate::api::listener::Shutdown;
use crate::decision::{Decider, Decision, Request, RequestError};
use crate::rules::Rules;
use crate::settings::Settings;

/// The log target of the few events that an operator wants to see even at the level `warn`.
pub const LIFECYCLE: &str = "ration";

#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {}

pub struct Telemetry {
    pub counts: counts::Counts,
    decider: Arc<Decider>,
}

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
        decider: &Arc<Decider>,
        _shutdown: &Shutdown,
    ) -> Result<Arc<Self>, TelemetryError> {
        logs::init(settings.logging.log_level, settings.logging.log_format);
        Ok(Arc::new(Self { counts: counts::Counts::new(2000, 0.8), decider: Arc::clone(decider) }))
    }

    pub fn start_call(&self, _method: &'static str, _headers: &http::HeaderMap) -> ObservedCall {
        ObservedCall
    }

    /// Counts a gRPC call that tonic answers, such as a health check.
    pub fn count_other_call(&self, _path: &str) {}

    pub fn observe_http(self: &Arc<Self>, routes: axum::Router) -> axum::Router {
        routes
    }

    pub fn decided(&self, request: &Request, result: &Result<Decision<'_>, RequestError>) {
        match result {
            Ok(decision) => self.counts.decided(request, decision),
            Err(_) => _ = self.counts.refused_requests.fetch_add(1, Relaxed),
        }
    }

    /// How long the store took over a batch, or None if it failed.
    pub fn batch_sent(&self, took: Option<Duration>) {
        match took {
            Some(took) => self.counts.batch_answered(took),
            None => _ = self.counts.store_errors.fetch_add(1, Relaxed),
        }
    }

    /// Called before new rules take effect.
    pub fn config_loaded(&self, rules: &Rules) {
        self.counts.attach(rules);
    }

    pub fn config_failed(&self) {
        self.counts.config_errors.fetch_add(1, Relaxed);
        self.counts.config_is_stale.store(true, Relaxed);
    }

    /// Sends what has not been exported yet.
    pub async fn flush(&self) {}
}
