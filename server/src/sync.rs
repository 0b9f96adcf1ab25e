//! The background tasks behind the limiter, and the only code that knows Redis.

mod cluster;
mod codec;
mod connection;
mod counts;
mod courier;
mod heartbeat;
mod journal;
mod keys;
mod link;
mod node;
mod round;
mod sentinel;
mod sweeper;
mod target;
#[cfg(test)]
mod tests;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::board::Board;
use crate::clock::Clock;
use crate::limiter::Limiter;
use crate::telemetry::Telemetry;
pub use counts::{Counts, StoredCount};
use courier::Courier;
use heartbeat::Heartbeat;
use journal::Journal;
use keys::Keys;
use link::Link;
pub use target::{Access, Address, FileError, Login, Target, Topology};
pub use tls::Tls;

const STEP: &str = include_str!("sync/step.lua");
/// A connection that stays silent this long, after the breaker has opened, is replaced.
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);
/// The longest that a start waits for Redis's first answer.
const FIRST_CONTACT: Duration = Duration::from_secs(1);
/// The lane that holds the fleet's own keys, and whose node's clock is the fleet's.
const FLEET_LANE: usize = 0;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Redis(#[from] redis::RedisError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("no reply in time")]
    Silent,
    #[error("the reply is not one that Ration's script gives")]
    Garbled,
    #[error("the user name or password was refused")]
    LoginRefused,
    #[error("no primary is known")]
    NoPrimary,
    #[error("a slot is moving to another node")]
    Moving,
    #[error("this is a node of a cluster; set REDIS_TYPE=cluster")]
    IsACluster,
    #[error("this server has cluster support disabled; unset REDIS_TYPE")]
    IsNoCluster,
    #[error("this server runs no scripts; if it is a sentinel, set REDIS_TYPE=sentinel and REDIS_URL=name,host:port")]
    RunsNoScripts,
    #[error("this server is no sentinel; list the sentinels in REDIS_URL, or unset REDIS_TYPE")]
    IsNoSentinel,
    #[error("{0}; if this server needs TLS, set REDIS_TLS=true")]
    MayNeedTls(Box<Self>),
    #[error("{0}; if this server has no TLS, unset REDIS_TLS and write redis://")]
    MayLackTls(Box<Self>),
    #[error("{0}: {1}")]
    At(Address, Box<Self>),
}

impl StoreError {
    fn at(self, address: &Address) -> Self {
        Self::At(address.clone(), Box::new(self))
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::Redis(error.into())
    }
}

impl From<tokio::time::error::Elapsed> for StoreError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Silent
    }
}

/// What the tasks that talk to Redis share.
struct Store {
    link: Arc<Link>,
    /// For each lane.
    keys: Vec<Keys>,
    journal: Journal,
    /// Drawn at start, so that a restarted replica's batch numbers cannot be mistaken for repeats.
    replica: String,
    patience: Duration,
    limiter: Arc<Limiter>,
    clock: Arc<Clock>,
    board: Arc<Board>,
    telemetry: Arc<Telemetry>,
    /// Set once the node that keeps the time has answered or failed.
    first_contact: CancellationToken,
}

impl Store {
    fn contacted(&self, lane: usize) {
        if lane == FLEET_LANE {
            self.first_contact.cancel();
        }
    }
}

/// The running tasks. Dropping this ends them.
pub struct Background {
    tasks: JoinSet<()>,
    store: Option<Arc<Store>>,
}

impl Background {
    /// Starts without Redis if need be, and joins it when it appears.
    pub async fn start(
        target: Option<Target>,
        limiter: Arc<Limiter>,
        clock: Arc<Clock>,
        board: Arc<Board>,
        telemetry: Arc<Telemetry>,
    ) -> Result<Self, StoreError> {
        let mut tasks = JoinSet::new();
        tasks.spawn(sweeper::run(Arc::clone(&limiter), Arc::clone(&clock)));
        let Some(target) = target else { return Ok(Self { tasks, store: None }) };
        let keys = target.keys();
        let Target { topology, access, patience, warnings, .. } = target;
        warnings.iter().for_each(|warning| warn!("{warning}"));
        let store = Arc::new(Store {
            link: Link::start(topology, access, keys.len(), &mut tasks),
            keys,
            journal: Journal::default(),
            replica: uuid::Uuid::new_v4().simple().to_string(),
            patience,
            limiter,
            clock,
            board,
            telemetry,
            first_contact: CancellationToken::new(),
        });
        for lane in 0..store.limiter.lanes() {
            tasks.spawn(Courier::new(Arc::clone(&store), lane).run());
        }
        let mut heartbeat = Heartbeat::new(Arc::clone(&store));
        // The first call should already see Redis's clock and the fleet's modes.
        let _ = timeout(FIRST_CONTACT, async {
            store.first_contact.cancelled().await;
            heartbeat
                .beat(true)
                .await
                .map(|replicas| store.limiter.set_replicas(replicas.max(store.limiter.replicas())))
        })
        .await;
        tasks.spawn(heartbeat.run());
        Ok(Self { tasks, store: Some(store) })
    }

    /// None without a store.
    pub fn counts(&self) -> Option<Counts> {
        self.store.clone().map(Counts)
    }

    /// Returns credit, reports debt and leaves the fleet, as far as Redis allows in the time given.
    pub async fn stop(mut self, time: Duration) {
        let Some(store) = self.store else { return };
        let leave = async {
            sweeper::settle(&store.limiter, &store.clock).await;
            self.tasks.shutdown().await;
            // If this fails, the others notice the silence instead.
            let _ = Heartbeat::new(Arc::clone(&store)).beat(false).await;
        };
        if timeout(time, leave).await.is_err() {
            warn!("Redis did not answer in time; hits that it has not heard of are lost");
        }
    }
}
