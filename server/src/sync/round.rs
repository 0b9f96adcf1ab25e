//! Keeps the lanes of one node in step, so that their batches fill as a single lane's would.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

/// A node that takes longer is far away or in trouble, and waiting for it would only add to that.
const PROMPT: Duration = Duration::from_millis(1);

/// The batches that a node has in flight.
#[derive(Default)]
pub struct Round {
    in_flight: AtomicUsize,
    was_prompt: AtomicBool,
    ended: Notify,
}

impl Round {
    /// Counts a batch as in flight until the result is dropped.
    pub fn join(&self) -> Member<'_> {
        self.in_flight.fetch_add(1, SeqCst);
        Member { round: self, joined: Instant::now() }
    }

    /// Waits until nothing is in flight, if the node has been prompt and for as long as it stays so.
    pub async fn end(&self) {
        let ended = self.ended.notified();
        if self.in_flight.load(SeqCst) > 0 && self.was_prompt.load(SeqCst) && timeout(PROMPT, ended).await.is_err() {
            self.was_prompt.store(false, SeqCst);
        }
    }
}

pub struct Member<'r> {
    round: &'r Round,
    joined: Instant,
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.round.was_prompt.store(self.joined.elapsed() < PROMPT, SeqCst);
        if self.round.in_flight.fetch_sub(1, SeqCst) == 1 {
            self.round.ended.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_lane_waits_for_the_last_batch_in_flight() {
        let round = Round::default();
        drop(round.join());
        assert!(round.end().now_or_never().is_some());
        let mut waiting = pin!(round.end());
        for member in [round.join(), round.join()] {
            assert!(waiting.as_mut().now_or_never().is_none());
            drop(member);
        }
        assert!(waiting.now_or_never().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_node_that_turns_slow_is_waited_for_only_once() {
        let (round, started) = (Round::default(), Instant::now());
        drop(round.join());
        let slow = round.join();
        round.end().await;
        round.end().await;
        drop(slow);
        let _next = round.join();
        round.end().await;
        assert_eq!(started.elapsed(), PROMPT);
    }
}
