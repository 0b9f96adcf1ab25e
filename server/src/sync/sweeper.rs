//! Gives the limiter its turns for upkeep, in slices too short to hold up a call.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::sleep;

use crate::clock::Clock;
use crate::limiter::Limiter;

const TICK: Duration = Duration::from_millis(50);
/// Every counter is visited once in this many ticks, unless that would pass the bound below.
const TICKS_PER_PASS: usize = 40;
const COUNTERS_PER_TICK: usize = 10_000;
/// The bound while the store is catching up on what it missed.
const URGENT_COUNTERS_PER_TICK: usize = 100_000;

pub async fn run(limiter: Arc<Limiter>, clock: Arc<Clock>) {
    // In parts of a partition, so that a small table is not swept on every tick.
    let mut owed = 0;
    loop {
        sleep(TICK).await;
        limiter.tick();
        owed = owed % TICKS_PER_PASS + limiter.partitions();
        let mut swept = 0;
        while (owed >= TICKS_PER_PASS && swept < COUNTERS_PER_TICK)
            || (limiter.sweep_is_overdue() && swept < URGENT_COUNTERS_PER_TICK)
        {
            owed = owed.saturating_sub(TICKS_PER_PASS);
            let counters = limiter.sweep(clock.now()).counters;
            swept += counters;
            if counters > 100 {
                limiter.tick();
                yield_now().await;
            }
        }
    }
}

/// Returns all credit and reports all debt. Does not end while the store is down.
pub async fn settle(limiter: &Limiter, clock: &Clock) {
    limiter.close();
    loop {
        let unsettled: usize = (0..limiter.partitions()).map(|_| limiter.sweep(clock.now()).unsettled).sum();
        if unsettled == 0 {
            return;
        }
        limiter.tick();
        sleep(Duration::from_millis(5)).await;
        while limiter.backlog() > 0 {
            limiter.tick();
            sleep(Duration::from_millis(5)).await;
        }
    }
}
