//! Sends metrics to an OTLP collector.

use std::sync::{Arc, Weak};
use std::time::Duration;

use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::reader::MetricReader;
use opentelemetry_sdk::metrics::{InstrumentKind, ManualReader, Pipeline, SdkMeterProvider, Temporality};

use super::{Collector, Protocol, milliseconds};
use crate::settings::variable;
use crate::telemetry::Telemetry;
use crate::telemetry::instruments::Instruments;
use crate::telemetry::push::{Failure, Sink, runtime};
use crate::telemetry::readings::Deltas;

pub struct OtlpMetrics {
    exporter: MetricExporter,
    timeout: Duration,
    resource: Resource,
    deltas: Deltas,
    current: Option<Period>,
}

/// Instruments can neither grow nor forget a series, so they are replaced when they fill or the rules
/// change. To the collector that is a restart: counts start again from 0, with a new start time.
struct Period {
    instruments: Instruments,
    reader: SharedReader,
    config_version: String,
}

impl OtlpMetrics {
    /// Also returns how often to send.
    pub fn new(resource: Resource) -> Result<(Self, Duration), Failure> {
        const INTERVAL: &str = "OTEL_METRIC_EXPORT_INTERVAL";
        let every = variable(INTERVAL).map_or(Ok(Duration::from_secs(60)), |text| milliseconds(&text, INTERVAL))?;
        let collector = Collector::from_environment("METRICS", None)?;
        let _runtime = runtime()?.enter();
        let exporter = match collector.protocol {
            Protocol::Http => collector.over_http(MetricExporter::builder().with_http())?.build(),
            Protocol::Grpc => collector.over_grpc(MetricExporter::builder().with_tonic()).build(),
        }?;
        Ok((Self { exporter, timeout: collector.timeout, resource, deltas: Deltas::default(), current: None }, every))
    }

    fn collect(&mut self, telemetry: &Telemetry) -> Result<ResourceMetrics, Failure> {
        let config_version = telemetry.counts.config.lock().version.clone();
        let mut readings = self.deltas.advance(telemetry.read());
        telemetry.add_tags(&mut readings);
        self.current
            .take_if(|period| period.config_version != config_version || !period.instruments.has_room_for(&readings));
        let period = self.current.get_or_insert_with(|| {
            let reader =
                SharedReader(ManualReader::builder().with_temporality(self.exporter.temporality()).build().into());
            let provider = SdkMeterProvider::builder().with_resource(self.resource.clone()).with_reader(reader.clone());
            Period { instruments: Instruments::new(provider, &readings), reader, config_version }
        });
        period.instruments.record(&readings);
        let mut metrics = ResourceMetrics::default();
        period.reader.collect(&mut metrics)?;
        Ok(metrics)
    }
}

impl Sink for OtlpMetrics {
    const NAME: &'static str = "metrics to the OTLP collector";

    async fn send(&mut self, telemetry: &Telemetry) -> Result<(), Failure> {
        let metrics = tokio::task::block_in_place(|| self.collect(telemetry))?;
        Ok(tokio::time::timeout(self.timeout, self.exporter.export(&metrics)).await??)
    }
}

/// A provider keeps its reader to itself.
#[derive(Clone, Debug)]
struct SharedReader(Arc<ManualReader>);

impl MetricReader for SharedReader {
    fn register_pipeline(&self, pipeline: Weak<Pipeline>) {
        self.0.register_pipeline(pipeline);
    }

    fn collect(&self, metrics: &mut ResourceMetrics) -> OTelSdkResult {
        self.0.collect(metrics)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn temporality(&self, kind: InstrumentKind) -> Temporality {
        self.0.temporality(kind)
    }
}
