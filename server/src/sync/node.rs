//! One server, and the connection to it that its lanes share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use redis::{FromRedisValue, InfoDict, Pipeline};
use tokio::time::Instant;
use tracing::{debug, warn};

use super::StoreError;
use super::connection::Connection;
use super::round::Round;
use super::target::{Access, Address};

/// A failure to connect is the answer for this long, so that many lanes do not dial many times.
const REDIAL_PAUSE: Duration = Duration::from_millis(80);
/// The first with `SET ... EXAT`.
const OLDEST_VERSION: [u32; 2] = [6, 2];

pub struct Node {
    pub address: Address,
    pub round: Round,
    access: Arc<Access>,
    current: Mutex<Option<Connection>>,
    /// Held while dialling.
    last_failure: tokio::sync::Mutex<Option<(Instant, StoreError)>>,
    answered_at: Mutex<Instant>,
    clock_lead: AtomicI64,
    has_answered: AtomicBool,
}

impl Node {
    pub fn new(address: Address, access: &Arc<Access>) -> Arc<Self> {
        Arc::new(Self {
            address,
            round: Round::default(),
            access: Arc::clone(access),
            current: Mutex::default(),
            last_failure: tokio::sync::Mutex::default(),
            answered_at: Mutex::new(Instant::now()),
            clock_lead: AtomicI64::new(0),
            has_answered: AtomicBool::new(false),
        })
    }

    /// The connection, if one is open.
    pub fn current(&self) -> Option<Connection> {
        let mut connection = self.current.lock().clone().filter(Connection::is_open)?;
        connection.clock_lead = self.clock_lead.load(Relaxed);
        Some(connection)
    }

    pub async fn connection(&self) -> Result<Connection, StoreError> {
        if let Some(current) = self.current() {
            return Ok(current);
        }
        let mut last_failure = self.last_failure.lock().await;
        if let Some(current) = self.current() {
            return Ok(current);
        }
        if let Some((_, error)) = last_failure.as_ref().filter(|(at, _)| at.elapsed() < REDIAL_PAUSE) {
            return Err(error.clone());
        }
        let opened = Connection::open(&self.address, &self.access).await;
        let mut connection = opened.inspect_err(|error| *last_failure = Some((Instant::now(), error.clone())))?;
        connection.clock_lead = self.clock_lead.load(Relaxed);
        Ok(self.current.lock().insert(connection).clone())
    }

    /// Makes the next user dial again. Calls already on the connection may still finish.
    pub fn discard(&self, connection: &Connection) {
        self.current.lock().take_if(|current| current.serial == connection.serial);
    }

    /// Asks something that is not about a lane's keys.
    pub async fn query<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T, StoreError> {
        let asked = async {
            let mut connection = self.connection().await?;
            connection.query(commands).await.inspect_err(|_| self.discard(&connection))
        };
        asked.await.map_err(|error| self.explain(error))
    }

    /// Adds the address to an error, and the setting that is its likely cause.
    pub fn explain(&self, error: StoreError) -> StoreError {
        let says = |text| error.to_string().contains(text);
        let is_dropped =
            matches!(&error, StoreError::Redis(io) if io.is_connection_dropped() && !io.is_connection_refusal());
        let explained = match (&self.access.tls, &error) {
            _ if says("cluster support disabled") => StoreError::IsNoCluster,
            _ if says("unknown command") && says("EVALSHA") => StoreError::RunsNoScripts,
            _ if says("unknown command") && says("SENTINEL") => StoreError::IsNoSentinel,
            _ if self.has_answered.load(Relaxed) => error,
            (None, _) if is_dropped => StoreError::MayNeedTls(error.into()),
            (Some(_), StoreError::Silent) => StoreError::MayLackTls(error.into()),
            (Some(_), _) if says("corrupt message") => StoreError::MayLackTls(error.into()),
            _ => error,
        };
        explained.at(&self.address)
    }

    /// Notes that the node has answered a batch.
    pub fn answered(&self, at: Instant) {
        *self.answered_at.lock() = at;
        if !self.has_answered.swap(true, Relaxed) {
            tokio::spawn(inspect(self.address.clone(), Arc::clone(&self.access)));
        }
    }

    /// The time since it answered a batch, or was first heard of.
    pub fn silence(&self) -> Duration {
        self.answered_at.lock().elapsed()
    }

    pub fn set_clock_lead(&self, seconds: i64) {
        self.clock_lead.store(seconds, Relaxed);
    }
}

/// Warns of a server that cannot be relied on. It has its own connection, since some proxies hang up on `INFO`.
async fn inspect(address: Address, access: Arc<Access>) {
    let asked = async { Connection::open(&address, &access).await?.query(redis::pipe().cmd("INFO")).await };
    let (info,): (InfoDict,) = match asked.await {
        Ok(info) => info,
        Err(error) => return debug!(%address, %error, "cannot check Redis's eviction policy"),
    };
    // Counts expire, so the volatile policies drop them too.
    let policy = info.get::<String>("maxmemory_policy").filter(|policy| policy != "noeviction");
    if let Some(policy) = policy.filter(|_| info.get::<u64>("maxmemory") != Some(0)) {
        warn!(%address, policy, "Redis drops counts when it is full, which resets limits; set maxmemory-policy to noeviction");
    }
    let is_old = |version: &String| version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST_VERSION);
    if let Some(version) = info.get::<String>("redis_version").filter(is_old) {
        warn!(%address, version, "this Redis is too old to store counts; use 6.2 or later");
    }
}
