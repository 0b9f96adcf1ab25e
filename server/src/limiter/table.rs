//! The counters in memory, with an account of the bytes they take.

use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
use siphasher::sip128::{Hasher128, SipHasher13};

use super::counter::Counter;
use super::{CounterName, Micros, Window};

/// A counter's share of its map, at the map's emptiest, just after it has doubled.
const MAP_BYTES: usize = 40;
/// A partition is swept, grown and evicted from in one go, so it stays small enough not to stall a call.
const PARTITION_BYTES: usize = 1 << 20;
const MAX_PARTITIONS: usize = 4096;

/// A keyed digest of a counter's name and window. Callers choose the names, so the key is secret.
///
/// Only the few thousand counters of one partition could be confused, each with a chance of 1 in 2^64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Id {
    partition: usize,
    digest: u64,
}

impl Id {
    pub fn scatter(self) -> u64 {
        self.digest
    }
}

impl Hash for Id {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

/// An id is already a hash.
#[derive(Default)]
pub(super) struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash << 8 | u64::from(byte));
    }

    fn write_u64(&mut self, value: u64) {
        self.0 = value;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub(super) type ById = BuildHasherDefault<IdHasher>;

pub(super) struct Table {
    partitions: Box<[DashMap<u64, Box<Counter>, ById>]>,
    key: (u64, u64),
    len: AtomicUsize,
    bytes: AtomicUsize,
    max_bytes: usize,
}

impl Table {
    /// A `seed` makes the order of the counters repeatable.
    pub fn new(max_bytes: usize, seed: Option<u64>) -> Self {
        let count = (max_bytes / PARTITION_BYTES).clamp(1, MAX_PARTITIONS);
        let random = RandomState::new();
        Self {
            partitions: (0..count).map(|_| DashMap::with_hasher_and_shard_amount(ById::default(), 2)).collect(),
            key: seed.map_or_else(|| (random.hash_one(0), random.hash_one(1)), |seed| (seed, 0)),
            len: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
            max_bytes,
        }
    }

    pub fn id(&self, name: &CounterName, window: &Window) -> Id {
        let mut hasher = SipHasher13::new_with_keys(self.key.0, self.key.1);
        hasher.write_u64(window.identity());
        hasher.write(name.as_bytes());
        let hash = hasher.finish128();
        Id { partition: partition_of(hash.h2 as u16, self.partitions.len()), digest: hash.h1 }
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn is_full(&self) -> bool {
        self.bytes() >= self.max_bytes
    }

    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    /// Runs `step` on a counter, if there is one.
    pub fn update<R>(&self, id: Id, step: impl FnOnce(&mut Counter) -> R) -> Option<R> {
        self.partitions[id.partition].get_mut(&id.digest).map(|mut counter| self.weighing(&mut counter, step))
    }

    /// Runs `step` on a counter, or else on `fresh`, which is then kept unless it is still blank.
    pub fn upsert(&self, id: Id, mut fresh: Counter, now: Micros, step: impl FnOnce(&mut Counter)) {
        match self.partitions[id.partition].entry(id.digest) {
            Entry::Occupied(mut found) => self.weighing(found.get_mut(), step),
            Entry::Vacant(place) => {
                step(&mut fresh);
                if !fresh.is_blank(now) {
                    self.len.fetch_add(1, Relaxed);
                    self.bytes.fetch_add(MAP_BYTES + fresh.heap_size(), Relaxed);
                    place.insert(Box::new(fresh));
                }
            }
        }
    }

    /// Runs `keep` on each counter of a partition, and frees those it refuses.
    pub fn retain(&self, partition: usize, mut keep: impl FnMut(Id, &mut Counter) -> bool) {
        let map = &self.partitions[partition];
        map.retain(|&digest, counter| {
            let kept = self.weighing(counter, |counter| keep(Id { partition, digest }, counter));
            if !kept {
                self.len.fetch_sub(1, Relaxed);
                self.bytes.fetch_sub(MAP_BYTES + counter.heap_size(), Relaxed);
            }
            kept
        });
        if map.capacity() > 16 + 4 * map.len() {
            map.shrink_to_fit();
        }
    }

    fn weighing<R>(&self, counter: &mut Counter, step: impl FnOnce(&mut Counter) -> R) -> R {
        let before = counter.heap_size();
        let result = step(counter);
        let growth = counter.heap_size().wrapping_sub(before);
        if growth != 0 {
            self.bytes.fetch_add(growth, Relaxed);
        }
        result
    }
}

/// Shares rise smoothly from the first partition to the last, which has twice as many counters. Equal
/// partitions would all double their maps at once, and a counter's memory would swing with their number.
fn partition_of(hash: u16, partitions: usize) -> usize {
    let hash = u64::from(hash);
    let fraction = hash * ((4 << u16::BITS) - hash) / 3;
    ((fraction * partitions as u64) >> (2 * u16::BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_are_about_as_full_whatever_the_number_of_counters() {
        let mut shares = [0; 512];
        (0..=u16::MAX).for_each(|hash| shares[partition_of(hash, 512)] += 1_usize);
        // Across one doubling, in which equal shares would take from 1 to 2 places for each counter.
        for scale in 100..200 {
            let places: usize = shares.iter().map(|share| (share * scale).next_power_of_two()).sum();
            let each = places as f64 / (scale << u16::BITS) as f64;
            assert!((1.35..1.55).contains(&each), "{each} at {scale}");
        }
        assert_eq!([1, 3, MAX_PARTITIONS].map(|count| partition_of(u16::MAX, count)), [0, 2, MAX_PARTITIONS - 1]);
    }
}
