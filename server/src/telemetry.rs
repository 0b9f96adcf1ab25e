//! What the server says about itself: metrics, traces and logs.
//!
//! A call only adds to atomics, in [`counts`]. Other threads turn those into `readings`, which each sink
//! renders in its own way.

mod calls;
pub mod counts;
mod denials;
mod hits;
pub mod insight;
mod instruments;
pub mod logs;
mod mapping;
pub mod otlp;
mod push;
mod readings;
pub mod rename;
mod scrape;
mod series;
pub mod statsd;
mod timer;
mod totals;
mod traces;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tracing::warn;

pub use calls::ObservedCall;
pub use totals::StoreTotals;

use crate::decision::{Decider, Decision, Request, RequestError};
use crate::listener::Shutdown;
use crate::rules::Rules;
use crate::settings::{self, Settings};
use counts::Counts;
use denials::DenialLog;
use insight::Insight;
use otlp::metrics::OtlpMetrics;
use readings::{Reading, safe_name};
use scrape::Page;
use traces::Traces;

/// How long an exit waits for receivers.
const FLUSH_TIME: Duration = Duration::from_secs(3);
/// The most of one piece of a caller's text that goes in a span or a log line.
const MAX_TEXT_BYTES: usize = 256;
/// To a second.
const MILLISECONDS: f64 = 1000.0;

#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {
    #[error("cannot send to StatsD: {0}")]
    Statsd(String),
    #[error("cannot send to the OTLP collector: {0}")]
    Otlp(push::Failure),
    #[error("cannot start telemetry: {0}")]
    System(#[from] std::io::Error),
}

pub struct Telemetry {
    pub insight: Insight,
    counts: Counts,
    decider: Arc<Decider>,
    traces: Option<Traces>,
    denials: Option<DenialLog>,
    /// None if metrics are off.
    page: Option<Page>,
    tags: Vec<(String, String)>,
    /// How many of the unit that Prometheus gets the gRPC response time in make a second.
    response_time_unit: f64,
    pushers: Shutdown,
}

impl Telemetry {
    pub async fn start(
        settings: &Settings,
        decider: &Arc<Decider>,
        shutdown: &Shutdown,
    ) -> Result<Arc<Self>, TelemetryError> {
        let (settings::Telemetry { metrics, statsd, tracing }, logging) = (&settings.telemetry, &settings.logging);
        let resource = otlp::resource(tracing);
        let is_traced = !otlp::is_disabled() && tracing.tracing_enabled.unwrap_or_else(|| otlp::is_asked_for("TRACES"));
        let traces =
            is_traced.then(|| Traces::new(tracing, resource.clone())).transpose().map_err(TelemetryError::Otlp)?;
        logs::init(logging.log_level, logging.log_format, traces.as_ref().map(Traces::layer))?;
        let is_metered = !metrics.disable_stats && !otlp::is_disabled() && otlp::is_asked_for("METRICS");
        otlp::warn_of_ignored_variables(is_traced, is_metered);
        let telemetry = Arc::new(Self {
            insight: Insight::default(),
            counts: Counts::new(metrics.metrics_max_series, metrics.near_limit_ratio as f32),
            decider: Arc::clone(decider),
            traces,
            denials: logging.log_denials.then(|| DenialLog::new(logging)),
            page: (!metrics.disable_stats).then(|| Page::new(metrics)),
            tags: metrics.extra_tags.clone().unwrap_or_default(),
            response_time_unit: if metrics.prometheus_response_time_as_milliseconds { MILLISECONDS } else { 1.0 },
            pushers: Shutdown::default(),
        });
        if telemetry.denials.is_some() {
            tokio::spawn(Arc::clone(&telemetry).pace_denials());
        }
        if metrics.disable_stats {
            return Ok(telemetry);
        }
        if metrics.use_prometheus {
            telemetry.listen(metrics, shutdown).await;
        }
        if let Some(sink) = statsd.sink().map_err(TelemetryError::Statsd)? {
            telemetry.push(sink, statsd.stats_flush_interval)?;
        }
        if is_metered {
            let (sink, every) = OtlpMetrics::new(resource).map_err(TelemetryError::Otlp)?;
            telemetry.push(sink, every)?;
        }
        Ok(telemetry)
    }

    async fn pace_denials(self: Arc<Self>) {
        while let Some(denials) = &self.denials {
            tokio::time::sleep(Duration::from_secs(1)).await;
            denials.turn();
        }
    }

    #[inline]
    pub fn decided(&self, request: &Request, result: &Result<Decision<'_>, RequestError>) {
        let Ok(decision) = result else {
            self.counts.refused_requests.fetch_add(1, Relaxed);
            return;
        };
        self.counts.decided(request, decision);
        self.insight.decided(request, decision);
        if self.traces.is_some() {
            Traces::decided(request, decision);
        }
        if let Some(denials) = &self.denials {
            denials.decided(request, decision);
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
    pub async fn flush(&self) {
        self.denials.iter().for_each(DenialLog::turn);
        self.pushers.signal.cancel();
        self.pushers.tasks.close();
        let traces = futures_util::future::OptionFuture::from(self.traces.as_ref().map(Traces::flush));
        let (metrics, _) = tokio::join!(tokio::time::timeout(FLUSH_TIME, self.pushers.tasks.wait()), traces);
        if metrics.is_err() {
            warn!("the last metrics were not taken in time");
        }
    }

    /// Adds EXTRA_TAGS as labels, where a metric has none of that name.
    fn add_tags(&self, readings: &mut [Reading]) {
        for (key, value) in self.tags.iter().map(|(key, value)| (safe_name(key), value)) {
            let lacks = |reading: &&mut Reading| key != "le" && reading.labels.iter().all(|(own, _)| *own != key);
            readings
                .iter_mut()
                .filter(lacks)
                .for_each(|reading| reading.labels.push((key.clone().into(), value.clone())));
        }
    }
}

fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
