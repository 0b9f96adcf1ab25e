//! What a run has seen, and how it is shown.

use std::fmt;
use std::time::Duration;

use hdrhistogram::{CreationError, Histogram};
use ration_client::{Decision, Error};
use serde::{Serialize, Serializer};

use super::schedule::Schedule;
use crate::clock::micros;

const QUANTILES: [(&str, f64); 6] =
    [("min", 0.0), ("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)];
/// The longest run, and then the longest timeout, with room to spare.
const LONGEST_LATENCY: Duration = Duration::from_secs(3 * 3600);
const BAR_WIDTH: usize = 20;

pub struct Tally {
    /// Of every call, failed or not, in microseconds.
    latencies: Histogram<u64>,
    checks: Checks,
    first_error: Option<Error>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Checks {
    allowed: u64,
    denied: u64,
    pub failed: u64,
    /// Of those allowed or denied, how many an outage policy decided.
    degraded: u64,
}

#[derive(Serialize)]
pub struct Summary {
    seconds: f64,
    calls: u64,
    calls_not_sent: u64,
    calls_per_second: f64,
    decisions_per_second: f64,
    #[serde(flatten)]
    pub checks: Checks,
    first_error: Option<String>,
    #[serde(serialize_with = "as_map")]
    latency_ms: [(&'static str, f64); QUANTILES.len()],
}

fn as_map<S: Serializer>(pairs: &[(&str, f64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().copied())
}

impl Tally {
    pub fn new() -> Result<Self, CreationError> {
        let latencies = Histogram::new_with_max(micros(LONGEST_LATENCY), 3)?;
        Ok(Self { latencies, checks: Checks::default(), first_error: None })
    }

    pub fn add(&mut self, latency: Duration, answers: Vec<Result<Decision, Error>>) {
        self.latencies.saturating_record(micros(latency));
        for answer in answers {
            match answer {
                Ok(decision) => {
                    *(if decision.is_allowed() { &mut self.checks.allowed } else { &mut self.checks.denied }) += 1;
                    self.checks.degraded += u64::from(decision.is_degraded());
                }
                Err(error) => {
                    self.checks.failed += 1;
                    self.first_error.get_or_insert(error);
                }
            }
        }
    }

    pub fn progress(&self, schedule: &Schedule) -> String {
        let elapsed = schedule.start.elapsed();
        let done = elapsed.div_duration_f64(schedule.duration).min(1.0);
        format!(
            "[{:<BAR_WIDTH$}] {:3.0}%  {:.0} calls/s  p99 {:.2} ms  {} failed",
            "=".repeat((done * BAR_WIDTH as f64) as usize),
            done * 100.0,
            self.latencies.len() as f64 / elapsed.as_secs_f64(),
            self.millis_at(0.99),
            self.checks.failed,
        )
    }

    pub fn summary(&self, schedule: &Schedule) -> Summary {
        let (elapsed, calls) = (schedule.start.elapsed(), self.latencies.len());
        // The last call's share of the time counts in full, however soon it is answered.
        let seconds = elapsed.max(schedule.time_for(calls)).as_secs_f64();
        Summary {
            seconds,
            calls,
            calls_not_sent: schedule.due_within(elapsed).saturating_sub(calls),
            calls_per_second: calls as f64 / seconds,
            decisions_per_second: (self.checks.allowed + self.checks.denied) as f64 / seconds,
            checks: self.checks,
            first_error: self.first_error.as_ref().map(Error::to_string),
            latency_ms: QUANTILES.map(|(name, quantile)| (name, self.millis_at(quantile))),
        }
    }

    fn millis_at(&self, quantile: f64) -> f64 {
        self.latencies.value_at_quantile(quantile) as f64 / 1000.0
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Checks { allowed, denied, failed, degraded } = self.checks;
        writeln!(f, "calls      {} in {:.1} s, {:.0} a second", self.calls, self.seconds, self.calls_per_second)?;
        writeln!(f, "decisions  {allowed} allowed, {denied} denied, {:.0} a second", self.decisions_per_second)?;
        if degraded > 0 {
            writeln!(f, "degraded   {degraded} were decided by a failure policy")?;
        }
        if let Some(error) = &self.first_error {
            writeln!(f, "failed     {failed}; the first: {error}")?;
        }
        if self.calls_not_sent > 0 {
            writeln!(f, "not sent   {} calls were still overdue at the end", self.calls_not_sent)?;
        }
        writeln!(f, "\nlatency          ms")?;
        self.latency_ms.iter().try_for_each(|(name, millis)| writeln!(f, "{name:<7} {millis:>11.3}"))
    }
}
