//! Passes readings to OpenTelemetry's instruments.

use std::collections::HashMap;
use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry_sdk::metrics::{
    Aggregation, Instrument, InstrumentKind, MeterProviderBuilder, SdkMeterProvider, Stream,
};

use super::readings::{Reading, Value};
use super::timer::{BOUNDS_IN_MICROS, means};

/// The room of an instrument that had few series, or none, when the provider was made.
const MIN_ROOM: usize = 16;

pub struct Instruments {
    meter: Meter,
    /// How many series each takes. The SDK fixes and allocates that up front, and folds the rest into one.
    room: Arc<HashMap<String, usize>>,
    _provider: SdkMeterProvider,
}

impl Instruments {
    /// With room for twice as many series as `readings` has.
    pub fn new(provider: MeterProviderBuilder, readings: &[Reading]) -> Self {
        let sizes = by_name(readings).into_iter().map(|(name, family)| (name.to_owned(), family.len() * 2 + MIN_ROOM));
        let room = Arc::new(sizes.collect::<HashMap<_, _>>());
        let limits = Arc::clone(&room);
        let view = move |instrument: &Instrument| {
            let stream = Stream::builder().with_cardinality_limit(*limits.get(instrument.name()).unwrap_or(&MIN_ROOM));
            if instrument.kind() != InstrumentKind::Histogram {
                return stream.build().ok();
            }
            // Only each bucket's mean is recorded, so the least and greatest would be wrong.
            let boundaries = bounds(1.0).collect();
            stream
                .with_aggregation(Aggregation::ExplicitBucketHistogram { boundaries, record_min_max: false })
                .build()
                .ok()
        };
        let provider = provider.with_view(view).build();
        Self { meter: provider.meter("ration"), room, _provider: provider }
    }

    pub fn has_room_for(&self, readings: &[Reading]) -> bool {
        by_name(readings).iter().all(|(name, family)| family.len() < *self.room.get(*name).unwrap_or(&MIN_ROOM))
    }

    /// Adds counters and timers, and sets gauges. Readings with one name and the same labels are summed.
    pub fn record(&self, readings: &[Reading]) {
        for (name, family) in by_name(readings) {
            let (name, help) = (|| name.to_owned(), family[0].help);
            let (mut counter, mut gauge, mut histogram) = (None, None, None);
            for reading in family {
                let labels: Vec<_> =
                    reading.labels.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
                match &reading.value {
                    &Value::Counter(count) => counter
                        .get_or_insert_with(|| self.meter.u64_counter(name()).with_description(help).build())
                        .add(count, &labels),
                    &Value::Gauge(value) => gauge
                        .get_or_insert_with(|| self.meter.u64_gauge(name()).with_description(help).build())
                        .record(value, &labels),
                    // A histogram takes samples only. These give the same buckets and the same sum.
                    Value::Timer(buckets, _) => {
                        let make = || self.meter.f64_histogram(name()).with_description(help).with_unit("s").build();
                        let histogram = histogram.get_or_insert_with(make);
                        for (count, nanos) in means(buckets) {
                            (0..count).for_each(|_| histogram.record(nanos as f64 / 1e9, &labels));
                        }
                    }
                }
            }
        }
    }
}

/// The buckets' bounds, in a unit of which `per_second` make a second.
pub fn bounds(per_second: f64) -> impl Iterator<Item = f64> {
    BOUNDS_IN_MICROS.into_iter().map(move |micros| micros as f64 * per_second / 1e6)
}

pub fn by_name(readings: &[Reading]) -> HashMap<&str, Vec<&Reading>> {
    let mut families = HashMap::<_, Vec<_>>::new();
    readings.iter().for_each(|reading| families.entry(&*reading.name).or_default().push(reading));
    families
}
