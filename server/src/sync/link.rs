//! The connection to Redis, replaced whenever it is in doubt.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, ErrorKind, FromRedisValue, RedisResult, ServerErrorKind,
};
use tokio::sync::Mutex;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Link {
    client: Client,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    made: u64,
    current: Option<Connection>,
}

#[derive(Clone)]
pub struct Connection {
    /// While this stays the same, so does the server at the other end.
    pub serial: u64,
    inner: MultiplexedConnection,
}

impl Link {
    pub fn new(info: ConnectionInfo) -> RedisResult<Self> {
        let client = Client::open(info.set_tcp_settings(TcpSettings::default().set_nodelay(true)))?;
        Ok(Self { client, state: Mutex::default() })
    }

    pub async fn connection(&self) -> RedisResult<Connection> {
        let mut state = self.state.lock().await;
        if let Some(current) = &state.current {
            return Ok(current.clone());
        }
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(Some(CONNECT_TIMEOUT)).set_response_timeout(None);
        let inner = self.client.get_multiplexed_async_connection_with_config(&config).await?;
        state.made += 1;
        let serial = state.made;
        Ok(state.current.insert(Connection { serial, inner }).clone())
    }

    /// Drops a connection after any error: only a new one finds a primary that has moved.
    pub async fn discard(&self, connection: &Connection) {
        self.state.lock().await.current.take_if(|current| current.serial == connection.serial);
    }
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
    /// One step of a scan: the next cursor, and the keys found with their values.
    pub async fn scan(&mut self, cursor: u64, pattern: &str) -> RedisResult<(u64, Vec<(String, Vec<u8>)>)> {
        let mut scan = redis::cmd("SCAN");
        scan.arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(1000);
        let (next, keys): (u64, Vec<String>) = scan.query_async(&mut self.inner).await?;
        if keys.is_empty() {
            return Ok((next, Vec::new()));
        }
        let values: Vec<Option<Vec<u8>>> = redis::cmd("MGET").arg(&keys).query_async(&mut self.inner).await?;
        Ok((next, keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect()))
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
