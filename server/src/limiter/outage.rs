//! The outage allowance: a small limit of the replica's own, used while the store does not answer.

use std::num::NonZeroU32;

use super::{Limit, MAX_COUNT, Micros, OnStoreFailure, Tally, Window};

#[derive(Debug)]
pub(super) struct OutageShare {
    tally: Tally,
    window: Window,
    /// The store has spoken since the share was last worked out.
    outdated: bool,
}

impl OutageShare {
    pub fn new(window: Window) -> Self {
        Self { tally: Tally::default(), window, outdated: true }
    }

    /// Takes `cost` from the share, or says when it would fit. `left` is the fleet's room under `limit`.
    ///
    /// What was taken is remembered for the whole window, so a store that comes and goes
    /// does not hand out a new share each time.
    pub fn take(&mut self, limit: &Limit, cost: u64, left: u64, replicas: u32, now: Micros) -> Result<(), Micros> {
        let (share, sharers) = match limit.on_store_failure {
            OnStoreFailure::Local(share) => (share.min(limit.max), limit.max.div_ceil(share.max(1))),
            _ => (limit.max.div_ceil(replicas), replicas),
        };
        let share = u64::from(share);
        self.window = limit.window;
        if let Window::Bucket { seconds, .. } = &mut self.window {
            *seconds = seconds.saturating_mul(NonZeroU32::new(sharers).unwrap_or(NonZeroU32::MIN));
        }
        self.age(now);
        if std::mem::take(&mut self.outdated) && limit.on_store_failure == OnStoreFailure::Share {
            let spent = share.saturating_sub(left.div_ceil(replicas.into()));
            self.add(spent.saturating_sub(self.tally.total()));
        }
        match (self.tally.total() + cost).saturating_sub(share) {
            0 => {
                self.add(cost);
                Ok(())
            }
            excess => Err(self.tally.falls_by(&self.window, excess)),
        }
    }

    fn add(&mut self, count: u64) {
        self.tally.add(&self.window, self.tally.newest_slot(&self.window), count, MAX_COUNT);
    }

    pub fn give_back(&mut self, slot: Micros, count: u64) {
        self.tally.remove(&self.window, slot, count);
    }

    pub fn outdate(&mut self) {
        self.outdated = true;
    }

    pub fn age(&mut self, now: Micros) {
        self.tally.follow(&self.window, self.window.slot(now).0, now);
    }

    pub fn is_unused(&self) -> bool {
        self.tally.total() == 0
    }

    pub fn heap_size(&self) -> usize {
        size_of::<Self>() + self.tally.heap_size()
    }
}
