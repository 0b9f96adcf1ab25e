//! Work on counters between calls: freeing, returning credit, and making room.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::counter::{Counter, Scene};
use super::table::Id;
use super::{Limiter, Micros, SECOND};

/// One eviction frees about one in this many of a partition's counters.
const EVICTED_PART: usize = 8;
/// How many partitions one call searches for room, and how long to rest when they had none.
const SEARCHED_PARTITIONS: usize = 4;
const REST_WHEN_FULL: Micros = SECOND / 100;

#[derive(Default)]
pub(super) struct Upkeep {
    next_swept: AtomicUsize,
    next_evicted: AtomicUsize,
    found_full_at: AtomicU64,
    /// How many partitions may hold counts that the store is waiting for.
    overdue: AtomicUsize,
}

/// What one sweep of a partition found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Swept {
    pub counters: usize,
    /// Counters that hold something the store does not.
    pub unsettled: usize,
}

impl Limiter {
    /// How many calls to [`Self::sweep`] visit every counter.
    pub fn partitions(&self) -> usize {
        self.table.partitions()
    }

    /// Tidies the next partition: frees expired counters and queues what the store should hear.
    pub fn sweep(&self, now: Micros) -> Swept {
        let partition = self.upkeep.next_swept.fetch_add(1, Relaxed) % self.partitions();
        let _ = self.upkeep.overdue.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        let closing = self.closing.load(Relaxed);
        let mut swept = Swept::default();
        self.visit(partition, now, |counter, scene| {
            counter.tidy(closing, scene);
            swept.counters += 1;
            swept.unsettled += usize::from(!counter.is_settled(scene));
            !counter.is_blank(now)
        });
        swept
    }

    /// Whether to sweep again at once: the store has just come back, and has room for more work.
    pub fn sweep_is_overdue(&self) -> bool {
        self.upkeep.overdue.load(Relaxed) > 0 && self.backlog() < 4 * super::exchange::MAX_COUNTERS
    }

    pub(super) fn hurry_sweep(&self) {
        self.upkeep.overdue.store(self.partitions(), Relaxed);
    }

    /// From now on no lease is taken, and each sweep returns all credit.
    pub fn close(&self) {
        self.closing.store(true, Relaxed);
    }

    fn visit(&self, partition: usize, now: Micros, mut keep: impl FnMut(&mut Counter, Scene<'_>) -> bool) {
        self.table
            .retain(partition, |id: Id, counter| keep(counter, self.scene(id, self.lane_of(counter.name()), now)));
    }

    /// Frees counters until a new one fits under the memory cap. False if none may go.
    pub(super) fn make_room(&self, now: Micros) -> bool {
        // One look is enough: a second could find that another thread took the last room, and refuse without evicting.
        if !self.table.is_full() {
            return true;
        }
        if now.abs_diff(self.upkeep.found_full_at.load(Relaxed)) >= REST_WHEN_FULL {
            let evict_next = |_| self.evict(self.upkeep.next_evicted.fetch_add(1, Relaxed) % self.partitions(), now);
            if (0..SEARCHED_PARTITIONS.min(self.partitions())).any(evict_next) {
                return true;
            }
            self.upkeep.found_full_at.store(now, Relaxed);
        }
        !self.table.is_full()
    }

    /// Frees a partition's expired counters and its least used. False if it has none that may go.
    fn evict(&self, partition: usize, now: Micros) -> bool {
        let (mut ranks, mut held) = (Vec::new(), 0);
        self.visit(partition, now, |counter, scene| {
            counter.tidy(false, scene);
            ranks.extend(eviction_rank(counter, scene));
            held += 1;
            true
        });
        let mut to_free = (held / EVICTED_PART).max(1).min(ranks.len());
        let Some(last) = to_free.checked_sub(1) else { return false };
        let (lower, &mut highest, _) = ranks.select_nth_unstable_by(last, f32::total_cmp);
        // Of those that tie with the highest rank freed, only as many as it takes.
        to_free -= lower.iter().filter(|&&rank| rank < highest).count();
        self.visit(partition, now, |counter, scene| match eviction_rank(counter, scene) {
            Some(rank) if rank < highest || (rank == highest && to_free > 0) => {
                to_free -= usize::from(rank == highest);
                self.stats.evicted.fetch_add(u64::from(counter.used() > 0), Relaxed);
                false
            }
            _ => true,
        });
        true
    }
}

/// Lower ranks go first. With the store up, only counters it holds in full may go; without it,
/// any that is under its limit.
fn eviction_rank(counter: &Counter, scene: Scene<'_>) -> Option<f32> {
    let may_go = match scene.lane {
        Some(lane) if !lane.is_down() => counter.is_settled(scene),
        _ => counter.fullness() < 1.0 && !counter.is_in_flight(),
    };
    may_go.then(|| counter.fullness())
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::super::{Ask, Batch, Charge, CounterName, Limit, Options, Progress, Role, Window};
    use super::*;

    const NOW: Micros = 1_800_000_000 * SECOND;
    const MEMORY: usize = 64 << 10;

    /// One with no store, and one whose store is down.
    fn limiters(allow_when_full: bool) -> [Limiter; 2] {
        [0, 1].map(|lanes| {
            let limiter =
                Limiter::new(Options { lanes, memory: MEMORY, allow_when_full, seed: Some(1), ..Options::default() });
            (0..lanes).for_each(|lane| limiter.handle_failure(lane, &Batch::default(), NOW));
            limiter
        })
    }

    fn admits(limiter: &Limiter, key: &str, cost: u64, now: Micros) -> bool {
        let limit = Limit::new(10, Window::Fixed { seconds: NonZeroU32::new(3600).unwrap() });
        let asks = vec![Ask::new(CounterName::new(key), limit, cost, Charge::IfAllowed, Role::Required)];
        matches!(limiter.decide(asks, now), Progress::Decided(asks) if asks[0].fits())
    }

    #[test]
    fn a_flood_of_new_keys_frees_neither_a_full_counter_nor_a_busier_one() {
        for limiter in limiters(false) {
            assert!(admits(&limiter, "full", 10, NOW) && admits(&limiter, "busy", 4, NOW));
            for key in 0..5000 {
                assert!(admits(&limiter, &key.to_string(), 1, NOW));
                assert!(limiter.memory() < MEMORY + 1000);
            }
            assert!(!admits(&limiter, "full", 1, NOW) && !admits(&limiter, "busy", 7, NOW));
        }
    }

    #[test]
    fn threads_that_race_for_the_last_room_all_get_some() {
        let limiter = &Limiter::new(Options { memory: MEMORY / 4, seed: Some(1), ..Options::default() });
        std::thread::scope(|scope| {
            for thread in 0..2 {
                scope.spawn(move || (0..100_000).all(|key| admits(limiter, &format!("{thread}-{key}"), 1, NOW)));
            }
        });
        assert_eq!(limiter.stats.refused.load(Relaxed), 0);
    }

    #[test]
    fn with_only_full_counters_left_the_setting_decides_until_they_expire() {
        for allow_when_full in [false, true] {
            for limiter in limiters(allow_when_full) {
                let admitted = (0..1000).filter(|key| admits(&limiter, &key.to_string(), 10, NOW)).count();
                assert_eq!(admitted, if allow_when_full { 1000 } else { limiter.counters() });
                assert!(limiter.counters() < 1000 && !admits(&limiter, "0", 1, NOW));
                assert!(
                    admits(&limiter, "new", 10, NOW + 3600 * SECOND)
                        && !admits(&limiter, "new", 1, NOW + 3600 * SECOND)
                );
            }
        }
    }
}
