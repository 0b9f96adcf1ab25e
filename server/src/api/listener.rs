//! Accepts connections, for gRPC and HTTP alike.

mod unix;

use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::warn;

const BACKLOG: u32 = 4096;
/// Accepting fails when file descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen for {purpose} on {place}: {source}")]
pub struct BindError {
    purpose: &'static str,
    place: String,
    source: io::Error,
}

/// Tells connections to finish, and waits for them.
#[derive(Clone, Default)]
pub struct Shutdown {
    pub signal: CancellationToken,
    pub tasks: TaskTracker,
}

/// A listening socket.
pub trait Accept: Send + Sync + 'static {
    type Address: Debug + Send + Sync;
    type Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static;

    fn next(&self) -> impl Future<Output = io::Result<Self::Stream>> + Send;
}

impl Accept for TcpListener {
    type Address = SocketAddr;
    type Stream = TcpStream;

    async fn next(&self) -> io::Result<TcpStream> {
        let (stream, _) = self.accept().await?;
        // A socket that refuses this is already closed, which serving it finds out.
        let _ = stream.set_nodelay(true);
        Ok(stream)
    }
}

pub struct Listener<S: Accept = TcpListener> {
    socket: S,
    pub address: S::Address,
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
        bind.await.map_err(|source| BindError { purpose, place: format!("{host} port {port}"), source })
    }
}

impl<S: Accept> Listener<S> {
    /// Runs `serve` on each connection, in the background, until the shutdown.
    pub fn spawn<F>(self, shutdown: &Shutdown, serve: impl Fn(S::Stream) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let tasks = shutdown.tasks.clone();
        shutdown.tasks.spawn(shutdown.signal.clone().run_until_cancelled_owned(async move {
            loop {
                match self.socket.next().await {
                    Ok(stream) => {
                        tasks.spawn(serve(stream));
                    }
                    Err(error) => {
                        warn!(%error, address = ?self.address, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        }));
    }
}
