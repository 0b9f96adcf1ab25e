//! Reaching the xDS server.

use std::path::PathBuf;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Identity};

use super::causes;
use crate::tls::{FileError, PemFile, roots_with, system_roots};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A stream is mostly silent, so only probes can tell that its peer has vanished. They are TCP's,
/// because gRPC servers hang up on clients that ping often.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

#[derive(Clone, Debug)]
pub struct Server {
    /// As gRPC writes one: `host:port`, `dns:///host:port` or `unix:path`.
    pub target: String,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug)]
pub struct Tls {
    /// Our certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Trusted as well as the system's authorities.
    pub authorities: Option<PathBuf>,
    /// The name that the server's certificate must cover, in place of the target's host.
    pub name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("its address is not valid; write CONFIG_GRPC_XDS_SERVER_URL as host:port, or unix:PATH without TLS")]
    Target,
    #[error("set both CONFIG_GRPC_XDS_CLIENT_TLS_CERT and CONFIG_GRPC_XDS_CLIENT_TLS_KEY, or neither")]
    HalfAnIdentity,
    #[error("item {0} of CONFIG_GRPC_XDS_CLIENT_ADDITIONAL_HEADERS is not a valid name:value")]
    Header(usize),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{}", causes(.0))]
    Transport(#[from] tonic::transport::Error),
    #[error("no connection within {CONNECT_TIMEOUT:?}")]
    Timeout,
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

impl Server {
    /// Reads the TLS files afresh, since they are rotated in place.
    pub(super) async fn connect(&self) -> Result<Channel, ServerError> {
        let server = self.clone();
        let endpoint = spawn_blocking(move || server.endpoint()).await??;
        Ok(timeout(CONNECT_TIMEOUT, endpoint.connect()).await.map_err(|_| ServerError::Timeout)??)
    }

    pub(super) fn endpoint(&self) -> Result<Endpoint, ServerError> {
        let endpoint = Endpoint::from_shared(self.url().ok_or(ServerError::Target)?)?
            .tcp_keepalive(Some(KEEPALIVE))
            .tcp_keepalive_interval(Some(KEEPALIVE))
            .tcp_keepalive_retries(Some(KEEPALIVE_PROBES));
        let Some(tls) = &self.tls else { return Ok(endpoint) };
        let host = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']);
        let config = tls.config()?.domain_name(tls.name.as_deref().unwrap_or(host));
        Ok(endpoint.tls_config(config)?)
    }

    fn url(&self) -> Option<String> {
        let target = self.target.trim();
        if target.starts_with("unix:") {
            return self.tls.is_none().then(|| target.to_owned());
        }
        let address = ["dns:///", "passthrough:///"].iter().find_map(|scheme| target.strip_prefix(scheme));
        let address: http::uri::Authority = address.unwrap_or(target).parse().ok()?;
        let port = match address.as_str().strip_prefix(address.host())? {
            "" => 443,
            _ => address.port_u16()?,
        };
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        (!address.host().is_empty()).then(|| format!("{scheme}://{}:{port}", address.host()))
    }
}

impl Tls {
    fn config(&self) -> Result<ClientTlsConfig, FileError> {
        let roots = roots_with(system_roots(), self.authorities.as_deref())?;
        let config = ClientTlsConfig::new().trust_anchors(roots.roots);
        let Some((certificate, key)) = &self.identity else { return Ok(config) };
        let (certificate, key) = (PemFile::read(certificate)?, PemFile::read(key)?);
        // tonic would not say which file is at fault.
        certificate.certificates().and(key.private_key())?;
        Ok(config.identity(Identity::from_pem(certificate.text(), key.text())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_read_as_grpc_writes_them() {
        let url = |target: &str| Server { target: target.into(), tls: None }.url();
        for (target, expected) in [
            ("envoy-gateway:18001", "http://envoy-gateway:18001"),
            ("dns:///plane.test:18000", "http://plane.test:18000"),
            ("[::1]:18000", "http://[::1]:18000"),
            ("plane.test", "http://plane.test:443"),
            ("unix:///run/xds.sock", "unix:///run/xds.sock"),
        ] {
            assert_eq!(url(target).as_deref(), Some(expected));
        }
        for target in ["", ":18000", "plane.test:port", "http://plane.test:18000", "user@plane.test:1"] {
            assert_eq!(url(target), None, "{target}");
        }
    }
}
