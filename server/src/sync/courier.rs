//! Carries one lane's batches to Redis, each exactly once.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout};

use super::connection::{Connection, Script};
use super::keys::Keys;
use super::node::Node;
use super::{Store, StoreError, codec};
use crate::limiter::{Batch, Micros, Reply, SECOND};

/// An idle node is sent an empty batch about this often, to learn of a failure before a call does.
const PROBE_INTERVAL: Duration = Duration::from_millis(400);
/// Each of its lanes sends one at least this often, which renews the lane's record.
const RECORD_INTERVAL: Duration = Duration::from_secs(10);
/// The pause after a failure doubles between these.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
/// The pause while a lane's slot is moving, for as long as calls still wait.
const MOVING_PAUSE: Duration = Duration::from_millis(5);

pub struct Courier {
    store: Arc<Store>,
    lane: usize,
    script: Script,
    record: String,
    number: u64,
    /// The last batch that Redis answered, and the serial of the connection it came on.
    confirmed: (u64, u64),
    confirmed_at: Instant,
    /// Whether the lane's breaker is open.
    is_down: bool,
}

struct Answer {
    node: Arc<Node>,
    serial: u64,
    sent: Instant,
    time: Micros,
    /// None if Redis no longer has the last batch that it answered.
    reply: Option<Reply>,
}

impl Courier {
    pub fn new(store: Arc<Store>, lane: usize) -> Self {
        let (script, record) = (Script::new(super::STEP), store.keys[lane].last_batch(&store.replica));
        Self { store, lane, script, record, number: 0, confirmed: (0, 0), confirmed_at: Instant::now(), is_down: false }
    }

    pub async fn run(mut self) {
        // An empty batch first, so that the clock is Redis's before anything is counted by it.
        let mut batch = Batch::default();
        loop {
            self.number += 1;
            let reply = self.deliver(&batch).await;
            let Store { limiter, clock, journal, .. } = &*self.store;
            batch = if let Some(reply) = reply {
                limiter.handle_reply(self.lane, batch, &reply, clock.now());
                self.store.contacted(self.lane);
                self.next_batch().await
            } else {
                journal.lost_data();
                limiter.handle_loss(self.lane, batch, clock.now());
                // At once, even if it is empty: the breaker stays open until Redis has taken a write.
                limiter.next_batch(self.lane, clock.now())
            };
        }
    }

    async fn next_batch(&self) -> Batch {
        let Store { limiter, clock, link, .. } = &*self.store;
        let mut work = pin!(async {
            loop {
                poll_fn(|cx| limiter.poll_work(self.lane, cx)).await;
                if let Some(node) = link.node(self.lane) {
                    node.round.end().await;
                }
                // A batch costs as much as ten counters, so calls that are ready to be read join this one.
                yield_now().await;
                let batch = limiter.next_batch(self.lane, clock.now());
                if !batch.counters.is_empty() {
                    return batch;
                }
            }
        });
        loop {
            // Out of step with the node's other lanes, so that one probe serves them all.
            match timeout(PROBE_INTERVAL.mul_f32(1.0 + fastrand::f32() / 2.0), &mut work).await {
                Ok(batch) => return batch,
                Err(_) if self.should_probe() => return Batch::default(),
                Err(_) => {}
            }
        }
    }

    fn should_probe(&self) -> bool {
        let is_sound = |node: Arc<Node>| {
            node.silence() < PROBE_INTERVAL && node.current().is_some_and(|current| current.serial == self.confirmed.1)
        };
        self.is_down
            || self.confirmed_at.elapsed() > RECORD_INTERVAL
            || !self.store.link.node(self.lane).is_some_and(is_sound)
    }

    /// Sends a batch until Redis answers it. Its number makes a repeat harmless.
    async fn deliver(&mut self, batch: &Batch) -> Option<Reply> {
        let (packed, mut pause) = (codec::pack(batch), FIRST_PAUSE);
        loop {
            let (result, was_late) = self.attempt(batch, &packed).await;
            self.is_down |= was_late || result.is_err();
            match result {
                Ok(answer) => {
                    if was_late {
                        self.store.journal.failed(self.lane, &StoreError::Silent.at(&answer.node.address));
                    }
                    return self.accept(answer);
                }
                Err(error) => {
                    self.open_breaker(batch);
                    self.store.telemetry.batch_sent(None);
                    self.store.journal.failed(self.lane, &error);
                    self.store.contacted(self.lane);
                }
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Also says whether it took so long that calls stopped waiting.
    async fn attempt(&self, batch: &Batch, packed: &[u8]) -> (Result<Answer, StoreError>, bool) {
        let mut result = pin!(self.send(batch, packed));
        if let Ok(result) = timeout(self.store.patience, &mut result).await {
            return (result, false);
        }
        self.open_breaker(batch);
        (result.await, true)
    }

    fn open_breaker(&self, batch: &Batch) {
        self.store.limiter.handle_failure(self.lane, batch, self.store.clock.now());
    }

    async fn send(&self, batch: &Batch, packed: &[u8]) -> Result<Answer, StoreError> {
        let (Store { link, keys, patience, .. }, started) = (&*self.store, Instant::now());
        loop {
            let (node, mut connection) = link.connection(self.lane).await?;
            let (serial, sent) = (connection.serial, Instant::now());
            // On the same connection, missing keys were deleted on purpose, and that is a reset.
            let expected = if serial == self.confirmed.1 { 0 } else { self.confirmed.0 };
            let envelope = Envelope { record: &self.record, number: self.number, expected };
            let stepped = step(&mut connection, &self.script, &keys[self.lane], envelope, batch, packed);
            let member = node.round.join();
            let answered = timeout(*patience + super::REPLY_TIMEOUT, stepped).await;
            drop(member);
            match answered.unwrap_or(Err(StoreError::Silent)) {
                Ok((time, reply)) => return Ok(Answer { node, serial, sent, time, reply }),
                Err(error) => link.review(self.lane, &node, &connection, error)?,
            }
            if started.elapsed() > *patience {
                return Err(StoreError::Moving.at(&node.address));
            }
            sleep(MOVING_PAUSE).await;
        }
    }

    fn accept(&mut self, Answer { node, serial, sent, time, reply }: Answer) -> Option<Reply> {
        let (Store { link, limiter, clock, telemetry, journal, patience, .. }, received) =
            (&*self.store, Instant::now());
        let is_prompt = received - sent < *patience;
        telemetry.batch_sent(Some(received - sent));
        node.answered(received);
        if link.keeps_time(&node) {
            clock.follow(time, sent, received);
            node.set_clock_lead(0);
        } else if is_prompt {
            node.set_clock_lead(((time as f64 - clock.at(received) as f64) / SECOND as f64).round() as i64);
        }
        // A refusal writes nothing, so a server that is full or read-only can give one too.
        if self.is_down && is_prompt && reply.is_some() {
            self.is_down = false;
            limiter.handle_recovery(self.lane);
            journal.recovered(self.lane);
        }
        (self.confirmed, self.confirmed_at) = ((if reply.is_some() { self.number } else { 0 }, serial), received);
        reply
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
    let clock_lead = connection.clock_lead;
    let answer: redis::Value = connection
        .run(script, |command| {
            command.arg(batch.counters.len() + 1).arg(envelope.record);
            let mut key = Vec::new();
            for op in &batch.counters {
                key.clear();
                keys.write_counter(&mut key, batch.name(op), &op.window);
                command.arg(key.as_slice());
            }
            command.arg(envelope.number).arg(envelope.expected).arg(packed).arg(clock_lead);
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
