//! The client for OTLP over HTTP and HTTPS.

use hyper_rustls::HttpsConnectorBuilder;
use opentelemetry_http::HttpClient;
use opentelemetry_http::hyper::HyperClient;
use rustls::{ClientConfig, RootCertStore};

use super::Collector;
use crate::telemetry::push::Failure;

pub fn client(collector: &Collector) -> Result<impl HttpClient + use<>, Failure> {
    let roots = match &collector.authorities {
        Some(file) => file.roots()?,
        None if collector.uses_tls => crate::tls::system_roots(),
        None => RootCertStore::empty(),
    };
    let tls = ClientConfig::builder_with_provider(crate::tls::provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let tls = match &collector.identity {
        Some((certificate, key)) => tls.with_client_auth_cert(certificate.certificates()?, key.private_key()?)?,
        None => tls.with_no_client_auth(),
    };
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
    Ok(HyperClient::new(connector, collector.timeout, None))
}
