//! Whether this replica should be sent calls, for `/healthcheck` and gRPC's health service.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::Api;

/// The names that gRPC health checks may ask about.
const NAMES: [&str; 4] = [
    "",
    "ratelimit",
    ration_proto::rls::rate_limit_service_server::SERVICE_NAME,
    ration_proto::v1::limiter_server::SERVICE_NAME,
];
const REPORT_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Health {
    /// Unhealthy while no domain is loaded.
    pub needs_rules: bool,
    /// Unhealthy while Redis is down.
    pub needs_store: bool,
    pub draining: AtomicBool,
    pub reporter: HealthReporter,
}

impl Api {
    pub fn is_healthy(&self) -> bool {
        let has_rules = || self.decider.snapshot().rules().is_some_and(|rules| rules.domains().next().is_some());
        !self.health.draining.load(Relaxed)
            && (!self.health.needs_rules || has_rules())
            && (!self.health.needs_store || self.decider.limiter.store_is_up())
    }

    /// Tells gRPC's health service the present state, which it returns.
    pub async fn report_health(&self) -> bool {
        let is_healthy = self.is_healthy();
        for name in NAMES {
            let status = if is_healthy { ServingStatus::Serving } else { ServingStatus::NotServing };
            self.health.reporter.set_service_status(name, status).await;
        }
        is_healthy
    }

    /// Reports each change from the state last `reported`.
    pub async fn watch_health(&self, mut reported: bool) {
        loop {
            tokio::time::sleep(REPORT_INTERVAL).await;
            if self.is_healthy() != reported {
                reported = self.report_health().await;
            }
        }
    }

    pub async fn start_draining(&self) {
        self.health.draining.store(true, Relaxed);
        self.report_health().await;
    }
}
