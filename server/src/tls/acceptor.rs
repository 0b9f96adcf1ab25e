//! TLS for the gRPC port, with certificates that follow their files.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::pki_types::ServerName;
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tracing::{error, info, warn};

use super::{FileError, PemFile, provider};
use crate::log_target::LIFECYCLE;

/// A change is loaded once two reads in a row agree, so that a chain is not loaded half written.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Options {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// With it, a client needs a certificate from one of these authorities. The system's are not trusted.
    pub client_authorities: Option<PathBuf>,
    /// A name that the client's certificate must cover.
    pub client_name: Option<ServerName<'static>>,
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
        if let Err(error) = files.certificate.check_dates() {
            warn!("clients may refuse this server: {error}");
        }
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

    /// Files that cannot be used are tried again, since a certificate may become valid.
    async fn follow(self: Arc<Self>, loaded: Files) {
        let mut in_force = Ok(loaded);
        let (mut previous, mut complaint) = (in_force.clone(), None);
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let options = self.options.clone();
            let Ok(read) = tokio::task::spawn_blocking(move || Files::read(&options)).await else { return };
            if read == in_force {
                complaint = None;
            } else if read == previous {
                match read.clone().and_then(|files| files.certificate.check_dates().and_then(|()| files.config())) {
                    Ok(config) => {
                        self.config.store(Arc::new(config));
                        in_force = read.clone();
                        info!(target: LIFECYCLE, "TLS certificates reloaded");
                    }
                    Err(error) if complaint.as_ref() == Some(&error) => {}
                    Err(error) => {
                        error!("the certificates in force stay: {error}");
                        complaint = Some(error);
                    }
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
