//! Carries the generator's plaintext to a server over TLS, on the generator's core.

use std::net::SocketAddr;
use std::sync::Arc;

use ration_tests::{Authority, RationBuilder, Task, block_on, free_address};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tempfile::TempDir;
use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;

const NAME: &str = "ration";
const BUFFER: usize = 1 << 16;

pub struct Tunnel {
    authority: Authority,
    folder: TempDir,
    listener: Option<Task>,
}

impl Tunnel {
    pub fn new() -> Self {
        Self { authority: Authority::new("bench"), folder: TempDir::new().unwrap(), listener: None }
    }

    /// Gives the server a certificate that this tunnel trusts.
    pub fn secure(&self, builder: RationBuilder) -> RationBuilder {
        self.authority.install(self.folder.path(), &[NAME]);
        builder.tls(self.folder.path())
    }

    /// Returns the plaintext end.
    pub fn open(&mut self, server: SocketAddr) -> SocketAddr {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.authority.pem().as_bytes()).unwrap()).unwrap();
        #[allow(deprecated, reason = "ring is the provider that the workspace builds")]
        let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let (connector, address) = (TlsConnector::from(Arc::new(config)), free_address());
        let listener = block_on(TcpListener::bind(address)).unwrap();
        self.listener = Some(Task::spawn(async move {
            while let Ok((plain, _)) = listener.accept().await {
                tokio::spawn(carry(plain, server, connector.clone()));
            }
        }));
        address
    }
}

async fn carry(mut plain: TcpStream, server: SocketAddr, connector: TlsConnector) {
    let socket = TcpStream::connect(server).await.unwrap();
    socket.set_nodelay(true).and(plain.set_nodelay(true)).unwrap();
    let mut secure = connector.connect(NAME.try_into().unwrap(), socket).await.unwrap();
    // A break shows as failed calls in the generator.
    let _ = copy_bidirectional_with_sizes(&mut plain, &mut secure, BUFFER, BUFFER).await;
}
