//! Carries one lane's batches to Redis, each exactly once.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::keys::Keys;
use super::link::{Connection, Script};
use super::{Store, StoreError, codec};
use crate::limiter::{Batch, Micros, Reply};
use crate::telemetry::LIFECYCLE;

/// An idle lane sends an empty batch this often, to learn of a failure before a call does.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Courier {
    store: Arc<Store>,
    lane: usize,
    script: Script,
    record: String,
    number: u64,
    /// The last batch that Redis answered, and the serial of the connection it came on.
    confirmed: (u64, u64),
    is_failing: bool,
}

enum Delivery {
    Applied(Reply),
    /// Redis no longer has the last batch that it answered.
    DataLost,
}

impl Courier {
    pub fn new(store: Arc<Store>, lane: usize) -> Self {
        let (script, record) = (Script::new(super::STEP), store.keys.last_batch(&store.replica));
        Self { store, lane, script, record, number: 0, confirmed: (0, 0), is_failing: false }
    }

    pub async fn run(mut self) {
        // An empty batch first, so that the clock is Redis's before anything is counted by it.
        let mut batch = Batch::default();
        loop {
            self.number += 1;
            let delivery = self.deliver(&batch).await;
            let Store { limiter, clock, contacted, .. } = &*self.store;
            match delivery {
                Delivery::Applied(reply) => limiter.handle_reply(self.lane, batch, &reply, clock.now()),
                Delivery::DataLost => {
                    warn!("Redis has lost data; restoring the counts that this replica knows");
                    limiter.handle_loss(self.lane, batch, clock.now());
                }
            }
            contacted.cancel();
            batch = self.next_batch().await;
        }
    }

    async fn next_batch(&self) -> Batch {
        let Store { limiter, clock, .. } = &*self.store;
        let work = async {
            loop {
                poll_fn(|cx| limiter.poll_work(self.lane, cx)).await;
                let batch = limiter.next_batch(self.lane, clock.now());
                if !batch.counters.is_empty() {
                    return batch;
                }
            }
        };
        timeout(PROBE_INTERVAL, work).await.unwrap_or_default()
    }

    /// Sends a batch until Redis answers it. Its number makes a repeat harmless.
    async fn deliver(&mut self, batch: &Batch) -> Delivery {
        let packed = codec::pack(batch);
        loop {
            match self.attempt(batch, &packed).await {
                Ok(delivery) => return delivery,
                Err(error) => self.fail(batch, &error),
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn attempt(&mut self, batch: &Batch, packed: &[u8]) -> Result<Delivery, StoreError> {
        let store = Arc::clone(&self.store);
        let mut connection = store.link.connection().await?;
        let sent = Instant::now();
        let (time, reply) = match self.call(&mut connection, batch, packed).await {
            Ok(answer) => answer,
            Err(error) => {
                store.link.discard(&connection).await;
                return Err(error);
            }
        };
        let received = Instant::now();
        store.telemetry.batch_sent(Some(received - sent));
        store.clock.follow(time, sent, received);
        if received - sent < store.patience {
            self.recover();
        }
        self.confirmed = (if reply.is_some() { self.number } else { 0 }, connection.serial);
        Ok(reply.map_or(Delivery::DataLost, Delivery::Applied))
    }

    async fn call(
        &self,
        connection: &mut Connection,
        batch: &Batch,
        packed: &[u8],
    ) -> Result<(Micros, Option<Reply>), StoreError> {
        // On the same connection, missing keys were deleted on purpose, and that is a reset.
        let expected = if connection.serial == self.confirmed.1 { 0 } else { self.confirmed.0 };
        let envelope = Envelope { record: &self.record, number: self.number, expected };
        let mut answer = pin!(step(connection, &self.script, &self.store.keys, envelope, batch, packed));
        if let Ok(answer) = timeout(self.store.patience, &mut answer).await {
            return answer;
        }
        self.store.limiter.handle_failure(self.lane, batch, self.store.clock.now());
        timeout(super::REPLY_TIMEOUT, answer).await?
    }

    fn fail(&mut self, batch: &Batch, error: &StoreError) {
        self.store.limiter.handle_failure(self.lane, batch, self.store.clock.now());
        self.store.contacted.cancel();
        self.store.telemetry.batch_sent(None);
        if !std::mem::replace(&mut self.is_failing, true) {
            warn!(%error, "Redis is unavailable; limiting on the outage allowance");
        }
    }

    fn recover(&mut self) {
        self.store.limiter.handle_recovery(self.lane);
        if std::mem::take(&mut self.is_failing) {
            info!(target: LIFECYCLE, "Redis is available again");
        }
    }
}

/// What lets Redis apply a batch once, and notice that it has lost earlier ones.
pub struct Envelope<'a> {
    pub record: &'a str,
    pub number: u64,
    pub expected: u64,
}

/// Runs a batch. Returns Redis's time, and the reply unless the batch was refused.
pub async fn step(
    connection: &mut Connection,
    script: &Script,
    keys: &Keys,
    envelope: Envelope<'_>,
    batch: &Batch,
    packed: &[u8],
) -> Result<(Micros, Option<Reply>), StoreError> {
    let answer: redis::Value = connection
        .run(script, |command| {
            command.arg(batch.counters.len() + 1).arg(envelope.record);
            let mut key = Vec::new();
            for op in &batch.counters {
                key.clear();
                keys.write_counter(&mut key, batch.name(op), &op.window);
                command.arg(key.as_slice());
            }
            command.arg(envelope.number).arg(envelope.expected).arg(packed);
        })
        .await?;
    match answer.as_sequence() {
        Some([redis::Value::Int(time)]) => Ok((*time as Micros, None)),
        Some([redis::Value::Int(time), redis::Value::BulkString(reply)]) => {
            Ok((*time as Micros, Some(codec::unpack(batch, reply).map_err(|_| StoreError::Garbled)?)))
        }
        _ => Err(StoreError::Garbled),
    }
}
