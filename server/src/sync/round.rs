//! Keeps the lanes of one node in step, so that their batches fill as a single lane's would.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

/// A node that takes longer is far away or in trouble, and waiting for it would only add to that.
const LONGEST_WAIT: Duration = Duration::from_millis(1);

/// The batches that a node has in flight.
#[derive(Default)]
pub struct Round {
    in_flight: AtomicUsize,
    ended: Notify,
}

impl Round {
    /// Counts a batch as in flight until the result is dropped.
    pub fn join(&self) -> Member<'_> {
        self.in_flight.fetch_add(1, SeqCst);
        Member(self)
    }

    /// Waits, briefly, until nothing is in flight.
    pub async fn end(&self) {
        let ended = self.ended.notified();
        if self.in_flight.load(SeqCst) > 0 {
            let _ = timeout(LONGEST_WAIT, ended).await;
        }
    }
}

pub struct Member<'r>(&'r Round);

impl Drop for Member<'_> {
    fn drop(&mut self) {
        if self.0.in_flight.fetch_sub(1, SeqCst) == 1 {
            self.0.ended.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_lane_waits_for_the_last_batch_in_flight_but_not_for_a_silent_node() {
        let (round, started) = (Round::default(), Instant::now());
        round.end().await;
        let (first, second) = (round.join(), round.join());
        let mut waiting = std::pin::pin!(round.end());
        drop(first);
        assert!(futures_util::FutureExt::now_or_never(&mut waiting).is_none());
        drop(second);
        waiting.await;
        assert_eq!(started.elapsed(), Duration::ZERO);

        let _silent = round.join();
        round.end().await;
        assert_eq!(started.elapsed(), LONGEST_WAIT);
    }
}
