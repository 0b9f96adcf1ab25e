//! One connection to one server.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Cmd, ErrorKind, FromRedisValue, Pipeline, RedisConnectionInfo, RedisResult, ServerErrorKind,
};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::StoreError;
use super::target::{Access, Address, Login};

static OPENED: AtomicU64 = AtomicU64::new(0);

/// The socket closes with the last clone, even if replies are still owed.
#[derive(Clone)]
pub struct Connection {
    /// Never 0. While this stays the same, so does the server at the other end.
    pub serial: u64,
    /// How many seconds the server's clock is ahead of the one that windows are counted by.
    pub clock_lead: i64,
    inner: MultiplexedConnection,
    driver: Arc<AbortOnDropHandle<()>>,
}

pub struct Script {
    source: String,
    hash: String,
}

impl Script {
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), hash: redis::Script::new(source).get_hash().to_owned() }
    }
}

impl Connection {
    pub async fn open(address: &Address, access: &Access) -> Result<Self, StoreError> {
        timeout(access.timeout, Self::dial(address, access)).await?
    }

    async fn dial(address: &Address, access: &Access) -> Result<Self, StoreError> {
        let files = access.clone();
        let (login, tls) = spawn_blocking(move || files.read_files()).await.map_err(io::Error::other)??;
        let (host, port) = match address {
            Address::Unix(path) => return Self::greet(UnixStream::connect(path).await?, login, access).await,
            Address::Tcp(host, port) => (host.as_str(), *port),
        };
        let socket = TcpStream::connect((host, port)).await?;
        socket.set_nodelay(true)?;
        let Some(tls) = tls else { return Self::greet(socket, login, access).await };
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Self::greet(TlsConnector::from(Arc::new(tls)).connect(name, socket).await?, login, access).await
    }

    async fn greet(
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        Login { user, password }: Login,
        access: &Access,
    ) -> Result<Self, StoreError> {
        let mut info = RedisConnectionInfo::default().set_db(access.database).set_skip_set_lib_name();
        if let Some(user) = user {
            // A user that needs no password must still give one to be logged in.
            info = info.set_username(user).set_password("");
        }
        if let Some(password) = password {
            info = info.set_password(password);
        }
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (inner, driver) = MultiplexedConnection::new_with_config(&info, socket, config).await.map_err(|error| {
            // A server that does not know AUTH repeats its arguments.
            if error.kind() == ErrorKind::AuthenticationFailed { StoreError::LoginRefused } else { error.into() }
        })?;
        let driver = Arc::new(AbortOnDropHandle::new(tokio::spawn(driver)));
        Ok(Self { serial: OPENED.fetch_add(1, Relaxed) + 1, clock_lead: 0, inner, driver })
    }

    pub fn is_open(&self) -> bool {
        !self.driver.is_finished()
    }

    pub async fn query<T: FromRedisValue>(&mut self, commands: &Pipeline) -> Result<T, StoreError> {
        Ok(timeout(super::REPLY_TIMEOUT, commands.query_async(&mut self.inner)).await??)
    }

    /// Runs a script. `arguments` adds the number of keys, the keys and the rest.
    pub async fn run<T: FromRedisValue>(&mut self, script: &Script, arguments: impl Fn(&mut Cmd)) -> RedisResult<T> {
        let command = |verb, script: &str| {
            let mut command = redis::cmd(verb);
            arguments(command.arg(script));
            command
        };
        match command("EVALSHA", &script.hash).query_async(&mut self.inner).await {
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                command("EVAL", &script.source).query_async(&mut self.inner).await
            }
            result => result,
        }
    }
}
