//! This replica's totals since its start, for the console.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ration_proto::admin::RuleCalls;

use super::Telemetry;
use super::counts::series_of;
use super::series::Series;
use crate::rules::Domain;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreTotals {
    /// Batches that the store answered.
    pub batches: u64,
    pub errors: u64,
    /// A moving average over about the last eight batches. None before the first.
    pub recent_latency: Option<Duration>,
}

impl Telemetry {
    /// The rules of `domain` that calls have reached. A large config makes this too slow for the runtime's threads.
    pub fn rule_calls(domain: &Domain) -> impl Iterator<Item = RuleCalls> {
        domain.rules().filter_map(|rule| {
            let Series { path, calls, .. } = series_of(domain, rule)?;
            let [allowed, denied, shadowed] =
                [&calls.allowed, &calls.denied, &calls.shadowed].map(|count| count.load(Relaxed));
            (allowed + denied + shadowed > 0).then(|| RuleCalls { path: path.to_string(), allowed, denied, shadowed })
        })
    }

    /// Whether the latest configuration was refused.
    pub fn config_is_stale(&self) -> bool {
        self.counts.config_is_stale.load(Relaxed)
    }

    pub fn store_totals(&self) -> StoreTotals {
        let recent = self.counts.store_recent_nanos.load(Relaxed);
        StoreTotals {
            batches: self.counts.store.count(),
            errors: self.counts.store_errors.load(Relaxed),
            recent_latency: (recent > 0).then(|| Duration::from_nanos(recent)),
        }
    }
}
