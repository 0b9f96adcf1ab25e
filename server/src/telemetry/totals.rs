//! This replica's totals since its start, for the console.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Telemetry;
use super::counts::series_of;

/// The calls that reached a rule, by what the rule said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleTotals {
    pub domain: String,
    /// Its stat path, which starts with the domain. Rules with one path have one total.
    pub path: String,
    /// Its `Rule::index`.
    pub index: u32,
    pub allowed: u64,
    pub denied: u64,
    /// Over the limit and let through by shadow mode. These are in neither of the other two.
    pub shadowed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreTotals {
    /// Batches that the store answered.
    pub batches: u64,
    pub errors: u64,
    /// A moving average over about the last eight batches. None before the first.
    pub recent_latency: Option<Duration>,
}

impl Telemetry {
    /// Every rule in force, in the order written. A large config makes this too slow for the runtime's threads.
    pub fn rule_totals(&self) -> Vec<RuleTotals> {
        let (snapshot, mut totals) = (self.decider.snapshot(), Vec::new());
        for domain in snapshot.rules().into_iter().flat_map(|rules| rules.domains()) {
            totals.extend(domain.rules().filter_map(|rule| {
                let series = series_of(domain, rule)?;
                Some(RuleTotals {
                    domain: domain.name.clone(),
                    path: series.path.to_string(),
                    index: rule.index,
                    allowed: series.calls.allowed.load(Relaxed),
                    denied: series.calls.denied.load(Relaxed),
                    shadowed: series.calls.shadowed.load(Relaxed),
                })
            }));
        }
        totals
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
