//! Accepts connections, for gRPC and HTTP alike.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::warn;

const BACKLOG: u32 = 4096;
/// Accepting fails when file descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen for {purpose} on {host} port {port}: {source}")]
pub struct BindError {
    purpose: &'static str,
    host: String,
    port: u16,
    source: io::Error,
}

/// Tells connections to finish, and waits for them.
#[derive(Clone, Default)]
pub struct Shutdown {
    pub signal: CancellationToken,
    pub tasks: TaskTracker,
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    pub async fn bind(purpose: &'static str, host: &str, port: u16) -> Result<Self, BindError> {
        let bind = async {
            let address =
                lookup_host((host.trim_matches(['[', ']']), port)).await?.next().ok_or(io::ErrorKind::NotFound)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            Ok(Self { address: socket.local_addr()?, socket })
        };
        bind.await.map_err(|source| BindError { purpose, host: host.to_owned(), port, source })
    }

    /// Runs `serve` on each connection, in the background, until the shutdown.
    pub fn spawn<F>(self, shutdown: &Shutdown, serve: impl Fn(TcpStream) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let tasks = shutdown.tasks.clone();
        shutdown.tasks.spawn(shutdown.signal.clone().run_until_cancelled_owned(async move {
            loop {
                match self.socket.accept().await {
                    Ok((stream, _)) => {
                        // A socket that refuses this is already closed, which serving it finds out.
                        let _ = stream.set_nodelay(true);
                        tasks.spawn(serve(stream));
                    }
                    Err(error) => {
                        warn!(%error, address = %self.address, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        }));
    }
}
