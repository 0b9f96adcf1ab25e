//! Accepts connections, for gRPC and HTTP alike.

mod http;
pub mod memory;
mod seats;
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

pub use self::http::HttpService;
use seats::Seats;
pub use seats::{Seat, open_file_limit};

const BACKLOG: u32 = 4096;
/// Accepting fails when file descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// For the ports that only operators use. Each may also have at most this part of the open files.
const FEW_CONNECTIONS: usize = 256;
const PART_OF_OPEN_FILES: usize = 32;
/// How long a peer may leave what it is sent unread or unacknowledged.
#[cfg(target_os = "linux")]
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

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
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(WRITE_TIMEOUT));
        Ok(stream)
    }
}

pub struct Listener<S: Accept = TcpListener> {
    socket: S,
    pub address: S::Address,
    max_connections: usize,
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
            Ok(Self::new(socket.local_addr()?, socket))
        };
        bind.await.map_err(|source| BindError { purpose, place: format!("{host} port {port}"), source })
    }
}

impl<S: Accept> Listener<S> {
    fn new(address: S::Address, socket: S) -> Self {
        Self { socket, address, max_connections: FEW_CONNECTIONS.min(open_file_limit() / PART_OF_OPEN_FILES) }
    }

    pub fn with_max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// Runs `serve` on each connection, in the background, until the shutdown. It tells the seat of each request.
    pub fn spawn<F>(self, shutdown: &Shutdown, serve: impl Fn(S::Stream, Seat) -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let tasks = shutdown.tasks.clone();
        shutdown.tasks.spawn(shutdown.signal.clone().run_until_cancelled_owned(async move {
            let Self { socket, address, max_connections } = self;
            let mut seats = Seats::new(max_connections);
            let mut ageing = tokio::time::interval(seats::AGEING_INTERVAL);
            ageing.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            loop {
                tokio::select! {
                    accepted = socket.next() => match accepted {
                        Ok(stream) => seats.admit(|seat| tasks.spawn(serve(stream, seat))).await,
                        Err(error) => {
                            warn!(%error, ?address, "cannot accept a connection");
                            tokio::time::sleep(ACCEPT_PAUSE).await;
                        }
                    },
                    _ = ageing.tick() => if let shed @ 1.. = seats.age() {
                        warn!(?address, max_connections, shed, "the listener is full, and is shedding connections");
                    },
                }
            }
        }));
    }
}
