//! The page that Prometheus scrapes.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::proto::{Bucket, Histogram, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Registry, TextEncoder};
use tokio::sync::Mutex;
use tracing::warn;

use super::Telemetry;
use super::instruments::{Instruments, bounds, by_name};
use super::mapping::Mapping;
use super::readings::{Labels, Reading, Value};
use super::timer::Buckets;
use crate::api::listener::{Listener, Shutdown};
use crate::settings::Metrics;

/// A page that took longer than this is served again for a while, so that scrapes take at most a
/// twentieth of a core.
const CHEAP: Duration = Duration::from_millis(20);
const REUSE: u32 = 20;

pub struct Page {
    mapping: Option<Mapping>,
    /// The last page, and until when it may be reused. The lock lets one be made at a time.
    last: Arc<Mutex<(Bytes, Instant)>>,
}

impl Page {
    pub fn new(settings: &Metrics) -> Self {
        let file = settings.prometheus_mapper_yaml.as_deref().filter(|file| !file.is_empty());
        let mapping = file.and_then(|file| Mapping::load(file.as_ref()));
        Self { mapping, last: Arc::new(Mutex::new((Bytes::new(), Instant::now()))) }
    }
}

impl Telemetry {
    /// The answer to a scrape.
    pub async fn scrape(self: Arc<Self>) -> Response {
        let Some(page) = &self.page else {
            return (StatusCode::NOT_FOUND, "DISABLE_STATS has turned metrics off\n").into_response();
        };
        let mut last = Arc::clone(&page.last).lock_owned().await;
        let refresh = move || {
            let started = Instant::now();
            if started >= last.1 {
                let text = self.render().map_err(|error| error.to_string())?;
                let took = started.elapsed();
                *last = (text.into(), if took > CHEAP { started + took * REUSE } else { started });
            }
            Ok(last.0.clone())
        };
        match tokio::task::spawn_blocking(refresh).await.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(text) => ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error).into_response(),
        }
    }

    /// Serves the page, and nothing else, on a port of its own.
    pub(super) async fn listen(self: &Arc<Self>, settings: &Metrics, shutdown: &Shutdown) {
        let ((host, port), path) = (&settings.prometheus_addr, settings.prometheus_path.clone());
        let telemetry = Arc::clone(self);
        let routes = Router::new().fallback(async move |uri: Uri| {
            if uri.path() == path { telemetry.scrape().await } else { StatusCode::NOT_FOUND.into_response() }
        });
        let bind = |host| Listener::bind("Prometheus", host, *port);
        let bound = match host.as_str() {
            // Every interface, of both families where the machine has them.
            "" => match bind("::").await {
                Err(_) => bind("0.0.0.0").await,
                bound => bound,
            },
            host => bind(host).await,
        };
        match bound {
            Ok(listener) => crate::api::http::serve(listener, routes, shutdown),
            Err(error) => warn!("{error}"),
        }
    }

    fn render(&self) -> Result<String, Box<dyn Error>> {
        let mut readings = self.read();
        if let Some(mapping) = self.page.as_ref().and_then(|page| page.mapping.as_ref()) {
            readings = readings.into_iter().filter_map(|reading| mapping.apply(reading)).collect();
        }
        self.add_tags(&mut readings);
        let timers: Vec<_> = readings.extract_if(.., |reading| matches!(reading.value, Value::Timer(..))).collect();

        // The readings are totals, so each page has instruments of its own, and a series that has gone stays gone.
        let registry = Registry::new();
        let exporter = opentelemetry_prometheus::exporter()
            .with_registry(registry.clone())
            .without_counter_suffixes()
            .without_target_info()
            .scope_info_enabled(false);
        let provider = SdkMeterProvider::builder().with_resource(Resource::builder_empty().build());
        let instruments = Instruments::new(provider.with_reader(exporter.build()?), &readings);
        instruments.record(&readings);
        drop(readings);

        let mut families = registry.gather();
        families.extend(by_name(&timers).into_iter().map(|(name, timers)| histograms(name, &timers)));
        Ok(TextEncoder::new().encode_to_string(&families)?)
    }
}

/// OpenTelemetry takes a histogram only sample by sample, so totals go round it.
fn histograms(name: &str, timers: &[&Reading]) -> MetricFamily {
    let mut merged = BTreeMap::<&Labels, (Buckets, f64)>::new();
    for timer in timers {
        let Value::Timer(buckets, unit) = &timer.value else { continue };
        let (sums, _) = merged.entry(&timer.labels).or_insert((Buckets::default(), *unit));
        for (sum, bucket) in sums.iter_mut().zip(buckets.iter()) {
            (sum.count, sum.nanos) = (sum.count + bucket.count, sum.nanos + bucket.nanos);
        }
    }
    let mut family = MetricFamily::default();
    family.set_name(name.to_owned());
    family.set_help(timers[0].help.to_owned());
    family.set_field_type(MetricType::HISTOGRAM);
    family.set_metric(merged.iter().map(|(labels, (buckets, unit))| histogram(labels, buckets, *unit)).collect());
    family
}

fn histogram(labels: &Labels, buckets: &Buckets, per_second: f64) -> Metric {
    let label = |(name, value): &(_, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(ToString::to_string(name));
        pair.set_value(value.clone());
        pair
    };
    let cumulative = bounds(per_second).zip(buckets).scan(0, |count, (bound, samples)| {
        *count += samples.count;
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound);
        bucket.set_cumulative_count(*count);
        Some(bucket)
    });
    let mut histogram = Histogram::default();
    histogram.set_bucket(cumulative.collect());
    histogram.set_sample_count(buckets.iter().map(|bucket| bucket.count).sum());
    histogram.set_sample_sum(buckets.iter().map(|bucket| bucket.nanos as f64).sum::<f64>() * per_second / 1e9);
    let mut metric = Metric::from_label(labels.iter().map(label).collect());
    metric.set_histogram(histogram);
    metric
}
