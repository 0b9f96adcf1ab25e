//! Writes the readings in Prometheus's text format.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::error::Error;

use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::proto::{Bucket, Histogram, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Registry, TextEncoder};

use crate::telemetry::Telemetry;
use crate::telemetry::instruments::{Instruments, bounds, by_name};
use crate::telemetry::readings::{Labels, Reading, Value};
use crate::telemetry::timer::Buckets;

impl Telemetry {
    pub(super) fn render(&self) -> Result<String, Box<dyn Error>> {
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
        let names = use_aliases(&mut readings);
        let instruments = Instruments::new(provider.with_reader(exporter.build()?), &readings);
        instruments.record(&readings);
        drop(readings);

        let mut families = registry.gather();
        for family in &mut families {
            if let Some(name) = names.get(family.name()) {
                family.set_name(name.to_string());
            }
        }
        families.sort_by(|a, b| a.name().cmp(b.name()));
        families.extend(by_name(&timers).into_iter().map(|(name, timers)| histograms(name, &timers)));
        Ok(TextEncoder::new().encode_to_string(&families)?)
    }
}

/// OpenTelemetry merges names that differ only in letter case, as those with callers' text may. This numbers
/// them instead, and returns the name of each alias.
fn use_aliases(readings: &mut [Reading]) -> HashMap<String, Cow<'static, str>> {
    let mut aliases = HashMap::new();
    for reading in readings {
        let next = aliases.len();
        let alias = aliases.entry(std::mem::take(&mut reading.name)).or_insert_with(|| format!("m{next}"));
        reading.name = alias.clone().into();
    }
    aliases.into_iter().map(|(name, alias)| (alias, name)).collect()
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
