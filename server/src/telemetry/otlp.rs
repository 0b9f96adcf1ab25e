//! Reaches an OTLP collector. The exporter reads the endpoint and headers from the standard
//! variables itself; this chooses the protocol and supplies what it leaves out, the HTTP client and TLS.

mod http;
pub mod metrics;

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_otlp::{WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};
use tracing::warn;

use super::push::Failure;
use crate::settings::{Tracing, variable};
use crate::tls::PemFile;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Protocol {
    #[value(alias = "http/protobuf")]
    Http,
    Grpc,
}

/// Where one kind of telemetry goes.
pub struct Collector {
    pub protocol: Protocol,
    pub timeout: Duration,
    uses_tls: bool,
    authorities: Option<PemFile>,
    /// A certificate and its key.
    identity: Option<(PemFile, PemFile)>,
}

impl Collector {
    /// `signal` is `TRACES` or `METRICS`.
    pub fn from_environment(signal: &str, protocol: Option<Protocol>) -> Result<Self, Failure> {
        let setting = |name: &str| {
            let names = [format!("OTEL_EXPORTER_OTLP_{signal}_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
            names.into_iter().find_map(|name| Some((variable(&name)?, name)))
        };
        let file = |name| setting(name).map(|(path, _)| PemFile::read(path.as_ref())).transpose();
        let protocol = match (protocol, setting("PROTOCOL")) {
            (None, Some((text, name))) => clap::ValueEnum::from_str(&text, true)
                .map_err(|_| format!("{name} is `{text}`; use `http/protobuf` or `grpc`"))?,
            (protocol, _) => protocol.unwrap_or(Protocol::Http),
        };
        let is_insecure = setting("INSECURE").is_some_and(|(text, _)| text.eq_ignore_ascii_case("true"));
        let uses_tls = setting("ENDPOINT").is_some_and(|(endpoint, _)| match endpoint.split_once("://") {
            Some((scheme, _)) => scheme.eq_ignore_ascii_case("https"),
            None => !is_insecure,
        });
        let identity = match (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => {
                return Err(
                    "set OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY together".into()
                );
            }
        };
        let timeout = setting("TIMEOUT").map(|(text, name)| milliseconds(&text, &name)).transpose()?;
        let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
        Ok(Self { protocol, timeout, uses_tls, authorities: file("CERTIFICATE")?, identity })
    }

    pub fn over_http<B: WithHttpConfig + WithExportConfig>(&self, exporter: B) -> Result<B, Failure> {
        Ok(exporter.with_protocol(opentelemetry_otlp::Protocol::HttpBinary).with_http_client(http::client(self)?))
    }

    pub fn over_grpc<B: WithTonicConfig>(&self, exporter: B) -> B {
        if !self.uses_tls {
            return exporter;
        }
        let mut tls = match &self.authorities {
            Some(authorities) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authorities.text())),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = &self.identity {
            tls = tls.identity(Identity::from_pem(certificate.text(), key.text()));
        }
        exporter.with_tls_config(tls)
    }
}

fn milliseconds(text: &str, name: &str) -> Result<Duration, String> {
    let millis = text.parse::<u32>().ok().filter(|&millis| millis > 0);
    let millis = millis.ok_or_else(|| format!("{name} is `{text}`; write a number of milliseconds above 0"))?;
    Ok(Duration::from_millis(millis.into()))
}

/// Whether the standard variables ask for a signal. The shared endpoint alone does not: platforms set it for
/// every process, and for collectors that take only traces.
pub fn is_asked_for(signal: &str) -> bool {
    match variable(&format!("OTEL_{signal}_EXPORTER")) {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim().eq_ignore_ascii_case("otlp")),
        None => variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")).is_some(),
    }
}

pub fn is_disabled() -> bool {
    variable("OTEL_SDK_DISABLED").is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

/// The TRACING_* settings win over the standard variables, and those over the defaults.
pub fn resource(settings: &Tracing) -> Resource {
    let standard = Resource::builder().build();
    let attribute = |key: &'static str, setting: &Option<String>, default: Option<String>| {
        let standard = standard.get(&key.into()).map(|value| value.to_string());
        let standard = standard.filter(|value| !value.starts_with("unknown_service"));
        let value = setting.clone().filter(|value| !value.is_empty()).or(standard).or(default)?;
        Some(KeyValue::new(key, value))
    };
    let attributes = [
        attribute("service.name", &settings.tracing_service_name, Some("RateLimit".to_owned())),
        attribute("service.namespace", &settings.tracing_service_namespace, None),
        attribute("service.instance.id", &settings.tracing_service_instance_id, Some(uuid::Uuid::new_v4().to_string())),
        attribute("service.version", &None, Some(env!("CARGO_PKG_VERSION").to_owned())),
    ];
    Resource::builder().with_attributes(attributes.into_iter().flatten()).build()
}

pub fn warn_of_ignored_variables(is_traced: bool, is_metered: bool) {
    if is_traced && variable("OTEL_PROPAGATORS").is_some() {
        warn!("OTEL_PROPAGATORS has no effect: W3C's and B3's headers are always read, and no others");
    }
    for (signal, is_sent) in [("", is_traced || is_metered), ("TRACES_", is_traced), ("METRICS_", is_metered)] {
        let name = format!("OTEL_EXPORTER_OTLP_{signal}COMPRESSION");
        if is_sent && variable(&name).is_some_and(|text| !text.eq_ignore_ascii_case("none")) {
            warn!("{name} has no effect: exports are not compressed");
        }
    }
    for (signal, known) in [("TRACES", "otlp none"), ("METRICS", "otlp prometheus none"), ("LOGS", "none")] {
        let name = format!("OTEL_{signal}_EXPORTER");
        for exporter in variable(&name).unwrap_or_default().to_lowercase().split(',').map(str::trim) {
            if !exporter.is_empty() && !known.split(' ').any(|known| known == exporter) {
                warn!("{name}={exporter} has no effect: there is no such exporter");
            }
        }
    }
}
