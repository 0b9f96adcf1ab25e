//! Takes every event of a quiet stream, and a thinning share of a busy one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::limiter::Micros;

/// The stream starts afresh in each period of 2^20 µs, about a second.
const PERIOD_BITS: u32 = 20;
/// The chance halves after each 2^7 samples, so a million events in a period make about 1,700.
const STEP_BITS: u32 = 7;
const COUNT_BITS: u32 = 12;
const MOST_SAMPLES: u64 = (1 << COUNT_BITS) - 1;

/// The period, and below it the samples taken in it. Only a sample writes, so threads share it cheaply.
#[derive(Default)]
#[repr(align(64))]
pub struct Sampler(AtomicU64);

impl Sampler {
    /// If this event is a sample, how many it stands for.
    #[inline]
    pub fn draw(&self, now: Micros) -> Option<u64> {
        let (state, now) = (self.0.load(Relaxed), now >> PERIOD_BITS);
        let period = state >> COUNT_BITS;
        // Threads stamp their events a little out of order, which must not start the period again.
        let (period, taken) =
            if now == period || now + 1 == period { (period, state & MOST_SAMPLES) } else { (now, 0) };
        let weight = 1 << (taken >> STEP_BITS);
        if fastrand::u64(..) & (weight - 1) != 0 {
            return None;
        }
        self.0.store(period << COUNT_BITS | (taken + 1).min(MOST_SAMPLES), Relaxed);
        Some(weight)
    }
}
