use super::ratio;
use crate::settings::Switch;
use crate::telemetry::otlp::Protocol;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Traces")]
pub struct Tracing {
    /// Send traces to the collector at OTEL_EXPORTER_OTLP_ENDPOINT [default: off, unless OTEL_TRACES_EXPORTER=otlp]
    #[arg(long, env, switch(None))]
    pub tracing_enabled: Option<bool>,

    /// How to reach it [default: OTEL_EXPORTER_OTLP_PROTOCOL, or http]
    #[arg(long, env, value_enum, ignore_case = true, value_name = "PROTOCOL")]
    pub tracing_exporter_protocol: Option<Protocol>,

    /// The share of calls to trace, of those whose caller has not chosen [default: OTEL_TRACES_SAMPLER, or 1]
    #[arg(long, env, value_parser = ratio, value_name = "RATIO")]
    pub tracing_sampling_rate: Option<f64>,

    /// The service's name [default: OTEL_SERVICE_NAME, or RateLimit]
    #[arg(long, env, value_name = "NAME")]
    pub tracing_service_name: Option<String>,

    /// The service's namespace
    #[arg(long, env, value_name = "NAME")]
    pub tracing_service_namespace: Option<String>,

    /// This replica's id [default: a random UUID]
    #[arg(long, env, value_name = "ID")]
    pub tracing_service_instance_id: Option<String>,
}
