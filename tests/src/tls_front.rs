//! Ends TLS in front of a plaintext server.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::{Task, block_on};

/// Speaks TLS 1.3 alone, and shows the folder's `tls.crt`.
pub struct TlsFront<'a> {
    pub folder: &'a Path,
    pub alpn: &'a str,
    /// Admits only clients with a certificate from the folder's `ca.crt`.
    pub is_mutual: bool,
}

impl TlsFront<'_> {
    /// Offers `server` at `address`. Dropping the task cuts its connections.
    pub fn start(&self, address: SocketAddr, server: SocketAddr) -> Task {
        let acceptor = TlsAcceptor::from(Arc::new(self.config()));
        let listener = block_on(TcpListener::bind(address)).unwrap();
        Task::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let handshake = acceptor.accept(socket);
                connections.spawn(async move {
                    copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(server).await?).await
                });
            }
        })
    }

    #[allow(deprecated, reason = "ring is the provider that the server uses")]
    fn config(&self) -> ServerConfig {
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let certificate = |name| CertificateDer::from_pem_file(self.folder.join(name)).unwrap();
        let clients = if self.is_mutual {
            let mut roots = RootCertStore::empty();
            roots.add(certificate("ca.crt")).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap()
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let builder =
            ServerConfig::builder_with_provider(provider).with_protocol_versions(&[&rustls::version::TLS13]).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.folder.join("tls.key")).unwrap();
        let mut config =
            builder.with_client_cert_verifier(clients).with_single_cert(vec![certificate("tls.crt")], key).unwrap();
        config.alpn_protocols = vec![self.alpn.into()];
        config
    }
}
