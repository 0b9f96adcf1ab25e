//! What became of each call.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Admitted,
    Denied,
    /// An error status, a reset, a closed connection or no answer.
    Failed,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub key: u32,
    /// When it was due, counted from the start of the load.
    pub sent: Duration,
    pub latency: Duration,
    pub outcome: Outcome,
}

pub struct Tally {
    pub started: SystemTime,
    pub elapsed: Duration,
    /// In the order in which they ended.
    pub calls: Vec<Call>,
}

impl Tally {
    pub fn admitted(&self) -> u64 {
        self.with(Outcome::Admitted).count() as u64
    }

    pub fn denied(&self) -> u64 {
        self.with(Outcome::Denied).count() as u64
    }

    pub fn failed(&self) -> u64 {
        self.with(Outcome::Failed).count() as u64
    }

    /// How many calls for each key ended so. Keys with none are absent.
    pub fn by_key(&self, outcome: Outcome) -> BTreeMap<u32, u64> {
        let mut counts = BTreeMap::new();
        self.with(outcome).for_each(|call| *counts.entry(call.key).or_default() += 1);
        counts
    }

    /// Calls admitted beyond `limit` for their key.
    pub fn over_admitted(&self, limit: u64) -> u64 {
        self.by_key(Outcome::Admitted).values().map(|admitted| admitted.saturating_sub(limit)).sum()
    }

    /// Calls denied although their key ended with room for them under `limit`.
    pub fn falsely_denied(&self, limit: u64) -> u64 {
        let admitted = self.by_key(Outcome::Admitted);
        let room = |key| limit.saturating_sub(admitted.get(&key).copied().unwrap_or(0));
        self.by_key(Outcome::Denied).into_iter().map(|(key, denied)| denied.min(room(key))).sum()
    }

    /// The latency at a quantile from 0 to 1.
    pub fn latency(&self, quantile: f64) -> Duration {
        let mut latencies: Vec<_> = self.calls.iter().map(|call| call.latency).collect();
        let last = latencies.len().checked_sub(1).expect("at least one call");
        *latencies.select_nth_unstable((last as f64 * quantile).round() as usize).1
    }

    /// Only the calls sent in that span of the wall clock.
    pub fn during(&self, span: impl RangeBounds<SystemTime>) -> Self {
        let calls = self.calls.iter().filter(|call| span.contains(&(self.started + call.sent)));
        Self { calls: calls.copied().collect(), ..*self }
    }

    fn with(&self, outcome: Outcome) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| call.outcome == outcome)
    }
}
