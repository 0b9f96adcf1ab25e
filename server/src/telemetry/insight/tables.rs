//! Tables of descriptors that keep their size whatever callers send.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use crate::entry::Entry;
use crate::limiter::{Micros, SECOND};

pub const HEAVIEST_KEPT: usize = 512;
pub const LATEST_KEPT: usize = 100;
/// So that one caller's many values do not push out every other mistake.
pub const LATEST_OF_A_SHAPE: usize = 3;
/// Of a descriptor's text, with its domain.
pub const BYTES_KEPT: usize = 2048;
const ROUND: Micros = 60 * SECOND;

/// A copy, since the original may hold on to a whole request's buffer.
#[derive(Debug)]
pub struct Kept {
    pub domain: String,
    pub entries: Vec<Entry>,
    pub is_cut: bool,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub key: Arc<Kept>,
    pub count: u64,
    pub last: Micros,
}

impl Seen {
    fn new(domain: &str, entries: &[Entry], count: u64, now: Micros) -> Self {
        let kept_domain = domain[..domain.floor_char_boundary(BYTES_KEPT)].to_owned();
        let (mut room, mut is_cut) = (BYTES_KEPT - kept_domain.len(), kept_domain.len() < domain.len());
        let mut copy = |text: &[u8]| {
            let kept = &text[..text.len().min(room)];
            (room, is_cut) = (room - kept.len(), is_cut || kept.len() < text.len());
            bytes::Bytes::copy_from_slice(kept)
        };
        let entries = entries.iter().map(|entry| Entry { key: copy(&entry.key), value: copy(&entry.value) }).collect();
        Self { key: Arc::new(Kept { domain: kept_domain, entries, is_cut }), count, last: now }
    }

    fn add(&mut self, count: u64, now: Micros) {
        (self.count, self.last) = (self.count.saturating_add(count), self.last.max(now));
    }
}

/// The heaviest keys of this minute and the one before, by the Space-Saving algorithm.
#[derive(Clone, Default)]
pub struct Heaviest {
    round: u64,
    current: Round,
    previous: Round,
}

/// Ids and ranks stand apart from the rest, so that searching them reads little memory.
#[derive(Clone, Default)]
struct Round {
    ids: Vec<u64>,
    /// A key's count, plus the rank of the key whose place it took.
    ranks: Vec<u64>,
    seen: Vec<Seen>,
}

impl Heaviest {
    pub fn add(&mut self, id: u64, domain: &str, entries: &[Entry], amount: u64, now: Micros) {
        self.turn(now);
        let Round { ids, ranks, seen } = &mut self.current;
        let at = if let Some(at) = ids.iter().position(|&known| known == id) {
            at
        } else if ids.len() < HEAVIEST_KEPT {
            ids.push(id);
            ranks.push(0);
            seen.push(Seen::new(domain, entries, 0, now));
            ids.len() - 1
        } else {
            let at = ranks.iter().enumerate().min_by_key(|&(_, &rank)| rank).map_or(0, |(at, _)| at);
            (ids[at], seen[at]) = (id, Seen::new(domain, entries, 0, now));
            at
        };
        ranks[at] = ranks[at].saturating_add(amount);
        seen[at].add(amount, now);
    }

    fn turn(&mut self, now: Micros) {
        let round = now / ROUND;
        if round != self.round && round + 1 != self.round {
            let ended = std::mem::take(&mut self.current);
            self.previous = if round == self.round + 1 { ended } else { Round::default() };
            self.round = round;
        }
    }

    pub fn ranking(mut self, now: Micros) -> Vec<Seen> {
        self.turn(now);
        let mut merged = HashMap::new();
        for (id, seen) in
            [self.current, self.previous].into_iter().flat_map(|round| round.ids.into_iter().zip(round.seen))
        {
            merged.entry(id).and_modify(|sum: &mut Seen| sum.add(seen.count, seen.last)).or_insert(seen);
        }
        let mut ranking: Vec<_> = merged.into_values().collect();
        ranking.sort_by_key(|seen| Reverse((seen.count, seen.last)));
        ranking
    }

    pub fn seconds_covered(now: Micros) -> u32 {
        ((ROUND + now % ROUND) / SECOND) as u32
    }
}

/// The descriptors seen last. A shape is a domain and a sequence of keys.
#[derive(Clone, Default)]
pub struct Latest(Vec<Place>);

#[derive(Clone)]
struct Place {
    id: u64,
    shape: u64,
    seen: Seen,
}

impl Latest {
    pub fn add(&mut self, id: u64, shape: u64, domain: &str, entries: &[Entry], count: u64, now: Micros) {
        if let Some(place) = self.0.iter_mut().find(|place| place.id == id) {
            return place.seen.add(count, now);
        }
        let new = Place { id, shape, seen: Seen::new(domain, entries, count, now) };
        let shape_is_full = self.0.iter().filter(|place| place.shape == shape).count() >= LATEST_OF_A_SHAPE;
        if !shape_is_full && self.0.len() < LATEST_KEPT {
            return self.0.push(new);
        }
        let rivals = self.0.iter_mut().filter(|place| place.shape == shape || !shape_is_full);
        if let Some(oldest) = rivals.min_by_key(|place| place.seen.last) {
            *oldest = new;
        }
    }

    pub fn listing(self) -> Vec<Seen> {
        let mut listing: Vec<_> = self.0.into_iter().map(|place| place.seen).collect();
        listing.sort_by_key(|seen| Reverse(seen.last));
        listing
    }
}
