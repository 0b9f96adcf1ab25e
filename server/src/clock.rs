//! The time that limits are counted by: a monotonic clock, set to the store's when there is one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::limiter::Micros;

#[derive(Debug)]
pub struct Clock {
    origin: Instant,
    /// The time at `origin`.
    offset: AtomicU64,
}

impl Clock {
    /// Reads the wall clock once, so its later steps have no effect.
    pub fn from_wall_clock() -> Self {
        Self::starting_at(micros(SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()))
    }

    pub fn starting_at(now: Micros) -> Self {
        Self { origin: Instant::now(), offset: AtomicU64::new(now) }
    }

    pub fn now(&self) -> Micros {
        self.at(Instant::now())
    }

    pub fn uptime(&self) -> Duration {
        self.origin.elapsed()
    }

    pub fn at(&self, instant: Instant) -> Micros {
        self.offset.load(Relaxed).wrapping_add(micros(instant - self.origin))
    }

    /// Takes in that the store's clock read `time` at some point between two instants. If that shows
    /// this clock wrong, it is set to the earliest that the store's can be, so it opens no window early.
    pub fn follow(&self, time: Micros, sent: Instant, received: Instant) {
        if !(self.at(sent)..=self.at(received)).contains(&time) {
            self.offset.store(time.wrapping_sub(micros(received - self.origin)), Relaxed);
        }
    }
}

pub fn micros(duration: Duration) -> Micros {
    duration.as_secs().saturating_mul(1_000_000).saturating_add(duration.subsec_micros().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_moves_only_when_the_store_contradicts_it() {
        let clock = Clock::starting_at(5_000_000);
        let (sent, received) = (clock.origin, clock.origin + Duration::from_millis(2));
        for (stored, expected) in [(5_001_000, 5_002_000), (9_000_000, 9_000_000), (1_000_000, 1_000_000)] {
            clock.follow(stored, sent, received);
            assert_eq!(clock.at(received), expected);
        }
    }
}
