//! TLS and mutual TLS.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, fs, io};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::BuildError;

/// Whom a client trusts and who it is. Files are read again for each new connection, so they can be rotated.
///
/// ```no_run
/// use ration_client::{Client, Tls};
///
/// let tls = Tls::new().ca_file("/certs/ca.crt").identity_files("/certs/tls.crt", "/certs/tls.key");
/// let client = Client::builder("https://ration:8081").tls(tls).build()?;
/// # Ok::<(), ration_client::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Tls {
    authorities: Option<Pem>,
    identity: Option<(Pem, Pem)>,
    server_name: Option<String>,
}

impl Tls {
    /// Trusts the system's authorities, and shows no certificate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts only the authorities in this PEM file.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { authorities: Some(Pem::File(path.into())), ..self }
    }

    /// Trusts only the authorities in this PEM text.
    pub fn ca_pem(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { authorities: Some(Pem::Text(pem.into())), ..self }
    }

    /// Shows the certificate chain in one PEM file, with the key in another.
    pub fn identity_files(self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { identity: Some((Pem::File(certificate.into()), Pem::File(key.into()))), ..self }
    }

    /// Shows a certificate chain and key given as PEM text.
    pub fn identity_pem(self, certificate: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        Self { identity: Some((Pem::Text(certificate.into()), Pem::Text(key.into()))), ..self }
    }

    /// The name that the server's certificate must have, in place of the address's host.
    pub fn server_name(self, name: impl Into<String>) -> Self {
        Self { server_name: Some(name.into()), ..self }
    }

    pub(crate) fn connector(self, host: &str) -> Result<Arc<Connector>, BuildError> {
        let name = self.server_name.as_deref().unwrap_or(host);
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| BuildError::Tls(format!("`{name}` is neither a host name nor an address")))?;
        let mut system_roots = RootCertStore::empty();
        if self.authorities.is_none() {
            system_roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let connector = Connector { tls: self, name, system_roots };
        connector.config().map_err(BuildError::Tls)?;
        Ok(Arc::new(connector))
    }
}

pub(crate) struct Connector {
    tls: Tls,
    name: ServerName<'static>,
    /// Empty when the settings name their own.
    system_roots: RootCertStore,
}

impl Connector {
    pub async fn connect(self: &Arc<Self>, socket: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let this = Arc::clone(self);
        let config = tokio::task::spawn_blocking(move || this.config()).await?.map_err(io::Error::other)?;
        TlsConnector::from(Arc::new(config)).connect(self.name.clone(), socket).await
    }

    fn config(&self) -> Result<ClientConfig, String> {
        let mut roots = self.system_roots.clone();
        if let Some(pem) = &self.tls.authorities {
            for certificate in pem.certificates()? {
                roots.add(certificate).map_err(|error| format!("{pem:?} holds a bad certificate: {error}"))?;
            }
        } else if roots.is_empty() {
            return Err("the system has no trusted authorities; install them, or name a CA certificate".into());
        }
        // Left to choose, rustls panics in an application that enables two providers and installs neither.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(CryptoProvider::get_default().cloned().unwrap_or_else(ring))
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(roots);
        let mut config = match &self.tls.identity {
            Some((certificate, key)) => builder
                .with_client_auth_cert(certificate.certificates()?, key.key()?)
                .map_err(|error| format!("the client's key and certificate cannot be used together: {error}"))?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

#[derive(Clone)]
enum Pem {
    File(PathBuf),
    Text(Vec<u8>),
}

impl Pem {
    fn read(&self) -> Result<Vec<u8>, String> {
        let text = match self {
            Self::File(path) => fs::read(path).map_err(|error| format!("cannot read {self:?}: {error}"))?,
            Self::Text(text) => text.clone(),
        };
        Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec())
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(&self.read()?).map(Result::ok).collect();
        found.filter(|found| !found.is_empty()).ok_or_else(|| format!("{self:?} holds no PEM certificate"))
    }

    fn key(&self) -> Result<PrivateKeyDer<'static>, String> {
        // The parser's own error can quote a line of the key.
        PrivateKeyDer::from_pem_slice(&self.read()?).map_err(|_| format!("{self:?} holds no unencrypted PEM key"))
    }
}

/// Never shows the text, which may be a key.
impl fmt::Debug for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Text(_) => f.write_str("the text given"),
        }
    }
}
