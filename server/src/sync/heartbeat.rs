//! Counts the replicas and exchanges the fleet's notices.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tracing::debug;

use super::connection::{Connection, Script};
use super::{FLEET_LANE, Store, StoreError};
use crate::board::{Notice, NoticeName};

const INTERVAL: Duration = Duration::from_millis(250);
/// Right after a start or an outage, the other replicas may not have been heard from yet.
const SETTLING: Duration = Duration::from_secs(1);

pub struct Heartbeat {
    store: Arc<Store>,
    script: Script,
    /// The version of the notices that the board has taken in.
    version: String,
}

impl Heartbeat {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, script: Script::new(include_str!("fleet.lua")), version: String::new() }
    }

    pub async fn run(mut self) {
        let mut steady_since = Instant::now();
        loop {
            sleep(INTERVAL).await;
            let sent = Instant::now();
            match self.beat(true).await {
                Ok(replicas) if sent.elapsed() < SETTLING => {
                    if replicas > self.store.limiter.replicas() || steady_since.elapsed() >= SETTLING {
                        self.store.limiter.set_replicas(replicas);
                    }
                }
                result => {
                    debug!(?result, "late or failed heartbeat");
                    // Its slot may have moved while the lane had nothing else to send.
                    self.store.link.doubt.notify_one();
                    steady_since = Instant::now();
                }
            }
        }
    }

    /// Says that this replica stays, or leaves, and returns how many there are.
    pub async fn beat(&mut self, stays: bool) -> Result<u32, StoreError> {
        let (_, mut connection) = self.store.link.connection(FLEET_LANE).await?;
        timeout(super::REPLY_TIMEOUT, self.exchange(&mut connection, stays)).await?
    }

    async fn exchange(&mut self, connection: &mut Connection, stays: bool) -> Result<u32, StoreError> {
        let Store { keys, replica, board, clock, .. } = &*self.store;
        let keys = &keys[FLEET_LANE];
        let unshared: Vec<_> = board.unshared().iter().map(write_notice).collect();
        // Asking for every notice is also how the board learns that its own have arrived.
        let known = if unshared.is_empty() { self.version.as_str() } else { "" };
        let (replicas, version, notices): (u32, String, Vec<Vec<String>>) = connection
            .run(&self.script, |command| {
                command
                    .arg(2)
                    .arg(keys.replicas())
                    .arg(keys.notices())
                    .arg(replica)
                    .arg(stays)
                    .arg(known)
                    .arg(&unshared);
            })
            .await?;
        if version != known {
            board.merge(notices.iter().filter_map(|pair| read_notice(pair)).collect(), clock.now());
            self.version = version;
        }
        Ok(replicas)
    }
}

fn write_notice(((topic, key), notice): &(NoticeName, Notice)) -> (String, String) {
    (format!("{topic}:{key}"), format!("{} {} {} {}", notice.set_at, notice.forget_at(), notice.ends_at, notice.value))
}

fn read_notice(pair: &[String]) -> Option<(NoticeName, Notice)> {
    let [name, notice] = pair else { return None };
    let (topic, key) = name.split_once(':')?;
    let mut fields = notice.splitn(4, ' ');
    let (set_at, ends_at) = (fields.next()?.parse().ok()?, fields.nth(1)?.parse().ok()?);
    Some(((topic.to_owned(), key.to_owned()), Notice { value: fields.next()?.to_owned(), set_at, ends_at }))
}
