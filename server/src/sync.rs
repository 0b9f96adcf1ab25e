//! The background tasks behind the limiter, and the only code that knows Redis.

mod codec;
mod counts;
mod courier;
mod heartbeat;
mod keys;
mod link;
mod sweeper;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, RandomState};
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
use keys::Keys;
use link::Link;

const STEP: &str = include_str!("sync/step.lua");
/// A connection that stays silent this long, after the breaker has opened, is replaced.
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);
/// The longest that a start waits for Redis's first answer.
const FIRST_CONTACT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Redis(#[from] redis::RedisError),
    #[error("no reply in time")]
    Silent(#[from] tokio::time::error::Elapsed),
    #[error("the reply is not one that Ration's script gives")]
    Garbled,
}

/// Where counts are shared.
pub struct Target {
    pub redis: redis::ConnectionInfo,
    /// Goes before every key.
    pub prefix: String,
    /// How long Redis may take over a batch before calls stop waiting for it.
    pub patience: Duration,
}

impl Target {
    /// How many batches may be in flight at once.
    pub fn lanes(&self) -> usize {
        1
    }
}

/// What the tasks that talk to Redis share.
struct Store {
    link: Link,
    keys: Keys,
    /// Drawn at start, so that a restarted replica's batch numbers cannot be mistaken for repeats.
    replica: String,
    patience: Duration,
    limiter: Arc<Limiter>,
    clock: Arc<Clock>,
    board: Arc<Board>,
    telemetry: Arc<Telemetry>,
    /// Set once Redis has answered or failed for the first time.
    contacted: CancellationToken,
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
        let Some(Target { redis, prefix, patience }) = target else { return Ok(Self { tasks, store: None }) };
        let random = RandomState::new();
        let store = Arc::new(Store {
            link: Link::new(redis)?,
            keys: Keys::new(&prefix),
            replica: format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1)),
            patience,
            limiter,
            clock,
            board,
            telemetry,
            contacted: CancellationToken::new(),
        });
        for lane in 0..store.limiter.lanes() {
            tasks.spawn(Courier::new(Arc::clone(&store), lane).run());
        }
        let mut heartbeat = Heartbeat::new(Arc::clone(&store));
        // The first call should already see Redis's clock and the fleet's modes.
        let _ = timeout(FIRST_CONTACT, async {
            store.contacted.cancelled().await;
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
