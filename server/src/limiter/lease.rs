//! How much credit a replica may hold for a counter.

use super::window::SLOTS;
use super::{Micros, SECOND, Window};

/// A lease covers this much of the recent rate.
const HORIZON: Micros = 5 * SECOND;
/// The fleet holds at most one part in this many of a limit.
const PARTS_OF_LIMIT: u64 = 100;
/// The fleet holds at most one part in this many of what remains.
const PARTS_OF_REMAINDER: u64 = 4;
/// A smaller lease costs the store more, in returns, than it saves.
const SMALLEST: u64 = 2;

/// A time to the millisecond, in four bytes. Good for ages of up to 24 days.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment(u32);

impl Moment {
    pub fn at(now: Micros) -> Self {
        Self((now / 1000) as u32)
    }

    pub fn long_before(now: Micros) -> Self {
        Self(Self::at(now).0.wrapping_sub(1 << 30))
    }

    /// A moment in the future, after the clock has stepped back, counts as old too.
    pub fn age(self, now: Micros) -> Micros {
        Micros::from((Self::at(now).0.wrapping_sub(self.0) as i32).unsigned_abs()) * 1000
    }
}

/// About how much a counter was asked for over the horizon. Its first hit counts for nothing,
/// so a cold key takes no lease.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    amount: f32,
    last: Moment,
}

impl Demand {
    pub fn none(now: Micros) -> Self {
        Self { amount: 0.0, last: Moment::long_before(now) }
    }

    pub fn note(&mut self, cost: u64, now: Micros) {
        let idle = self.idle(now);
        let kept = if idle > 2 * HORIZON { 0.0 } else { HORIZON as f32 / (HORIZON + idle) as f32 };
        *self = Self { amount: (self.amount + cost as f32) * kept, last: Moment::at(now) };
    }

    pub fn idle(&self, now: Micros) -> Micros {
        self.last.age(now)
    }

    /// Whether `credit` would be gone within a tenth of the horizon.
    pub fn soon_spends(&self, credit: u64) -> bool {
        credit <= self.amount as u64 / 10
    }

    /// The credit to hold, given the fleet's `used` of `max`.
    pub fn lease(&self, window: &Window, max: u64, used: u64, replicas: u32) -> u64 {
        let wanted = self.amount as u64;
        if wanted < SMALLEST {
            return 0;
        }
        // Credit dies with its slot, and a sliding window has many.
        let slots = if matches!(window, Window::Sliding { .. }) { SLOTS as u64 } else { 1 };
        let bound = (max / (PARTS_OF_LIMIT * slots)).min(max.saturating_sub(used) / PARTS_OF_REMAINDER);
        Some(wanted.min(bound / u64::from(replicas))).filter(|&lease| lease >= SMALLEST).unwrap_or(0)
    }
}

/// Whether any lease under a limit of `max` could pay for `cost`.
pub(super) fn could_cover(cost: u64, max: u64) -> bool {
    cost <= max / PARTS_OF_LIMIT
}

/// The count up to which the store grants a lease of this size, whatever view it was sized from.
pub(super) fn ceiling(lease: u64, max: u64, replicas: u32) -> u64 {
    max.saturating_sub(lease * (PARTS_OF_REMAINDER * u64::from(replicas) - 1))
}
