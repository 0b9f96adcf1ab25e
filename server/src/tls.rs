//! TLS for the gRPC port, with certificates that follow their files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tracing::{error, info};

use crate::telemetry::LIFECYCLE;

/// A change is loaded once two reads in a row agree, so that a chain is not loaded half written.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Debug)]
pub struct Options {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// With it, a client needs a certificate from one of these authorities. The system's are not trusted.
    pub client_authorities: Option<PathBuf>,
    /// A name that the client's certificate must cover.
    pub client_name: Option<ServerName<'static>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot use {} for TLS: {reason}", path.display())]
pub struct FileError {
    path: PathBuf,
    reason: String,
}

#[allow(deprecated, reason = "for lacking post-quantum algorithms; the Redis and tonic clients use ring too")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub struct Acceptor {
    options: Options,
    config: ArcSwap<ServerConfig>,
}

impl Acceptor {
    /// Loads the files now, and again whenever they change.
    pub fn start(options: Options) -> Result<Arc<Self>, FileError> {
        let files = Files::read(&options)?;
        let acceptor = Arc::new(Self { config: ArcSwap::from_pointee(files.config()?), options });
        tokio::spawn(Arc::clone(&acceptor).follow(files));
        Ok(acceptor)
    }

    pub async fn accept<T: AsyncRead + AsyncWrite + Unpin>(&self, io: T) -> io::Result<TlsStream<T>> {
        let stream = TlsAcceptor::from(self.config.load_full()).accept(io).await?;
        if let Some(name) = &self.options.client_name {
            let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
            certificate
                .ok_or(rustls::Error::NoCertificatesPresented)
                .and_then(ParsedCertificate::try_from)
                .and_then(|certificate| rustls::client::verify_server_name(&certificate, name))
                .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        }
        Ok(stream)
    }

    async fn follow(self: Arc<Self>, loaded: Files) {
        let mut tried = Ok(loaded);
        let mut previous = tried.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let options = self.options.clone();
            let Ok(read) = tokio::task::spawn_blocking(move || Files::read(&options)).await else { return };
            if read != tried && read == previous {
                tried = read.clone();
                match tried.clone().and_then(|files| files.config()) {
                    Ok(config) => {
                        self.config.store(Arc::new(config));
                        info!(target: LIFECYCLE, "TLS certificates reloaded");
                    }
                    Err(error) => error!("the certificates in force stay: {error}"),
                }
            }
            previous = read;
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Files {
    certificate: PemFile,
    key: PemFile,
    client_authorities: Option<PemFile>,
}

impl Files {
    fn read(options: &Options) -> Result<Self, FileError> {
        Ok(Self {
            certificate: PemFile::read(&options.certificate)?,
            key: PemFile::read(&options.key)?,
            client_authorities: options.client_authorities.as_deref().map(PemFile::read).transpose()?,
        })
    }

    fn config(&self) -> Result<ServerConfig, FileError> {
        let provider = provider();
        let clients = match &self.client_authorities {
            Some(file) => WebPkiClientVerifier::builder_with_provider(file.roots()?.into(), Arc::clone(&provider))
                .build()
                .map_err(|error| file.fault(error))?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let (chain, key) = (self.certificate.certificates()?, self.key.private_key()?);
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_client_cert_verifier(clients).with_single_cert(chain, key))
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => {
                    self.key.fault(format_args!("it is not the key of {}", self.certificate.path.display()))
                }
                rustls::Error::InvalidCertificate(_) => self.certificate.fault(error),
                _ => self.key.fault(error),
            })?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct PemFile {
    path: PathBuf,
    contents: Vec<u8>,
}

impl PemFile {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let contents =
            std::fs::read(path).map_err(|error| FileError { path: path.to_owned(), reason: error.to_string() })?;
        Ok(Self { path: path.to_owned(), contents })
    }

    pub fn text(&self) -> &[u8] {
        self.contents.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.contents)
    }

    fn fault(&self, reason: impl ToString) -> FileError {
        FileError { path: self.path.clone(), reason: reason.to_string() }
    }

    // The parser's own errors quote lines of the file, which may hold a key.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        match CertificateDer::pem_slice_iter(self.text()).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if certificates.is_empty() => Err(self.fault("it holds no PEM certificate")),
            parsed => parsed.map_err(|_| self.fault("its PEM is damaged or cut short")),
        }
    }

    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>, FileError> {
        PrivateKeyDer::from_pem_slice(self.text())
            .map_err(|_| self.fault("it holds no complete, unencrypted PEM private key"))
    }

    pub fn roots(&self) -> Result<RootCertStore, FileError> {
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).map_err(|error| self.fault(error))?;
        }
        Ok(roots)
    }
}
