//! What every change has in common: its expiry, its way to the other replicas, and its log line.

use std::time::Duration;

use ration_proto::admin::{Change, Key, Reach};
use ration_proto::well_known;
use tokio::time::{Instant, sleep};
use tonic::Status;
use tracing::info;

use super::Service;
use super::access::Grant;
use crate::board::MAX_NOTICES;
use crate::clock::micros;
use crate::limiter::{CounterName, Micros, SECOND};
use crate::log_target::AUDIT;

/// How long a call waits for Redis to take its change.
const SHARING_TIME: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(10);
const LONGEST: Duration = Duration::from_secs(10 * 366 * 86_400);

impl Service {
    /// Posts a notice for the fleet, and waits to learn how far it got.
    pub(super) async fn post(&self, topic: &str, key: &str, value: String, ends_at: Micros) -> Reach {
        let decider = &self.api.decider;
        decider.board.post(topic, key, value, ends_at, decider.clock.now());
        self.reach(topic, key).await
    }

    /// A key as the log shows it, with its values hashed as those of denials are.
    pub(super) fn logged(&self, key: &Key) -> String {
        let mut name = CounterName::new(&key.domain);
        for entry in &key.entries {
            let hash = self.log_key.as_ref().map(|secret| secret.hash(&entry.value));
            name.push(&entry.key, hash.as_ref().map_or(&entry.value, |hash| hash.as_bytes()));
        }
        name.to_string()
    }

    pub(super) fn check_room(&self, topic: &str, key: &str, what: &str) -> Result<(), Status> {
        let has_room = self.api.decider.board.has_room(topic, key, self.api.decider.clock.now());
        if has_room { Ok(()) } else { Err(Status::resource_exhausted(format!("the most is {MAX_NOTICES} {what}"))) }
    }

    pub(super) async fn reach(&self, topic: &str, key: &str) -> Reach {
        if self.counts.is_none() {
            return Reach::Process;
        }
        let deadline = Instant::now() + SHARING_TIME;
        while !self.api.decider.board.is_shared(topic, key) {
            if Instant::now() >= deadline {
                return Reach::Pending;
            }
            sleep(LOOK_EVERY).await;
        }
        Reach::Fleet
    }
}

/// Called before waiting for Redis, since a caller that hangs up ends the call but not its change.
pub fn log(grant: &Grant, action: &str, subject: &str) {
    info!(target: AUDIT, by = grant.name, action, subject, "admin change");
}

pub fn change(reach: Reach) -> Change {
    Change { reach: reach.into() }
}

pub fn lifetime(duration: well_known::Duration) -> Result<Duration, Status> {
    let parts = u64::try_from(duration.seconds).ok().zip(u32::try_from(duration.nanos).ok());
    let duration = parts.map(|(seconds, nanos)| Duration::new(seconds, nanos));
    duration
        .filter(|&duration| micros(duration) > 0 && duration <= LONGEST)
        .ok_or(Status::invalid_argument("the duration must be more than zero and at most ten years"))
}

/// None for never.
pub fn timestamp(time: Micros) -> Option<well_known::Timestamp> {
    let (seconds, nanos) = ((time / SECOND) as i64, (time % SECOND * 1000) as i32);
    (time < Micros::MAX).then_some(well_known::Timestamp { seconds, nanos })
}
