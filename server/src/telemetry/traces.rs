//! One span for each sampled call, in its caller's trace.

mod parent;

use std::time::Duration;

use http::HeaderMap;
use opentelemetry::Context;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, SpanData, SpanExporter};
use tokio::runtime::Runtime;
use tracing::field::Empty;
use tracing::{Span, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::{Layer, Registry};

use super::counts::series_of;
use super::otlp::{Collector, Protocol};
use super::push::{Failure, Outage, runtime};
use super::{FLUSH_TIME, clip};
use crate::decision::{Decision, Request};
use crate::settings::{Tracing, variable};

const TARGET: &str = "ration::call";

pub struct Traces {
    provider: SdkTracerProvider,
    rate: f64,
    follows_parent: bool,
}

impl Traces {
    pub fn new(settings: &Tracing, resource: Resource) -> Result<Self, Failure> {
        let (follows_parent, rate) =
            settings.tracing_sampling_rate.map_or_else(standard_sampler, |rate| Ok((true, rate)))?;
        let (collector, runtime) =
            (Collector::from_environment("TRACES", settings.tracing_exporter_protocol)?, runtime()?);
        let _runtime = runtime.enter();
        let builder = opentelemetry_otlp::SpanExporter::builder();
        let inner = match collector.protocol {
            Protocol::Http => collector.over_http(builder.with_http())?.build(),
            Protocol::Grpc => collector.over_grpc(builder.with_tonic()).build(),
        }?;
        let outage = Outage::new("traces to the OTLP collector");
        // The batch's queue is bounded, and drops what it has no room for. Sampling happens before there is a span.
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(Exporter { inner, runtime, timeout: collector.timeout, outage })
            .with_sampler(Sampler::AlwaysOn)
            .with_resource(resource);
        Ok(Self { provider: provider.build(), rate, follows_parent })
    }

    pub fn layer(&self) -> Box<dyn Layer<Registry> + Send + Sync> {
        let layer = tracing_opentelemetry::layer().with_tracer(self.provider.tracer("ration"));
        let layer = layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
        layer.with_context_activation(false).with_filter(filter_fn(|span| span.target() == TARGET)).boxed()
    }

    /// None if the call is not sampled.
    pub fn span(&self, name: &str, headers: &HeaderMap) -> Option<Span> {
        let (parent, choice) = parent::read(headers);
        if !choice.filter(|_| self.follows_parent).unwrap_or_else(|| fastrand::f64() < self.rate) {
            return None;
        }
        let span = info_span!(
            target: TARGET,
            parent: None,
            "call",
            otel.name = name,
            otel.kind = "server",
            otel.status_code = Empty,
            rpc.grpc.status_code = Empty,
            http.response.status_code = Empty,
            url.path = Empty,
            domain = Empty,
            ration.allowed = Empty,
            ration.rules = Empty,
            ration.denied_by = Empty,
            ration.outage = Empty,
        );
        // This fails only for a span that has been entered.
        let _ =
            span.set_parent(parent.map_or_else(Context::new, |parent| Context::new().with_remote_span_context(parent)));
        Some(span)
    }

    /// Describes the decision on the current span, if there is one. Callers' values are left out: they may be secrets.
    pub fn decided(request: &Request, decision: &Decision<'_>) {
        let span = Span::current();
        if span.is_disabled() {
            return;
        }
        let rule = |index: usize| {
            let series =
                decision.domain.zip(decision.statuses[index].rule).and_then(|(domain, rule)| series_of(domain, rule));
            series.map_or("-", |series| &series.path)
        };
        let rules = (0..decision.statuses.len()).map(rule).collect::<Vec<_>>().join(" ");
        let mut bindings = decision.statuses.iter().filter_map(|status| status.binding.as_ref());
        span.record("domain", clip(&request.domain))
            .record("ration.allowed", decision.allowed)
            .record("ration.rules", &rules[..rules.floor_char_boundary(2048)])
            .record("ration.denied_by", decision.denier().map(rule))
            .record("ration.outage", bindings.any(|binding| binding.degraded && !binding.found_no_room));
    }

    pub async fn flush(&self) {
        let provider = self.provider.clone();
        // The exporter has logged any failure.
        let _ = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(FLUSH_TIME)).await;
    }
}

/// Whether a parent's choice is followed, and the rate otherwise.
fn standard_sampler() -> Result<(bool, f64), String> {
    let name = variable("OTEL_TRACES_SAMPLER").unwrap_or_else(|| "parentbased_always_on".to_owned()).to_lowercase();
    let root = name.trim_start_matches("parentbased_");
    let rate = match (root, variable("OTEL_TRACES_SAMPLER_ARG")) {
        ("always_on", _) | ("traceidratio", None) => 1.0,
        ("always_off", _) => 0.0,
        ("traceidratio", Some(rate)) => {
            crate::settings::ratio(&rate).map_err(|error| format!("OTEL_TRACES_SAMPLER_ARG is `{rate}`; {error}"))?
        }
        _ => {
            return Err(format!(
                "OTEL_TRACES_SAMPLER is `{name}`; use always_on, always_off or traceidratio, with or without parentbased_"
            ));
        }
    };
    Ok((root != name, rate))
}

/// The SDK exports from a plain thread, and the transports need a runtime.
#[derive(Debug)]
struct Exporter {
    inner: opentelemetry_otlp::SpanExporter,
    runtime: &'static Runtime,
    timeout: Duration,
    outage: Outage,
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.runtime.block_on(async { tokio::time::timeout(self.timeout, self.inner.export(batch)).await });
        let sent = sent.unwrap_or(Err(OTelSdkError::Timeout(self.timeout)));
        self.outage.note(&sent);
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}
