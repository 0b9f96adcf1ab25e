//! A count that ages. Every algorithm is this one type; the store's script mirrors its steps.

use super::window::SLOTS;
use super::{Micros, Refill, SECOND, Window};

/// Counts stop here, because the store's script holds them in doubles.
pub const MAX_COUNT: u64 = 1 << 52;

/// A count stamped further ahead than this was written before the clock stepped back.
const CLOCK_STEP: Micros = SECOND;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// The start of the newest slot, or when a bucket was last aged.
    at: Micros,
    total: u64,
    detail: Detail,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Detail {
    #[default]
    None,
    /// A bucket's progress towards its next refill, in microseconds times refills per period.
    Progress(u64),
    /// A sliding window's earlier slots, latest first. The newest holds the rest of the total.
    Earlier(Box<[u64; SLOTS]>),
}

/// A bucket gains `size` tokens `steps` times in each `period`.
pub struct Refills {
    pub period: Micros,
    pub steps: u64,
    pub size: u64,
}

impl Window {
    pub fn refills(&self) -> Option<Refills> {
        let Self::Bucket { tokens, refill, .. } = *self else { return None };
        let tokens = u64::from(tokens.get());
        let (steps, size) = if refill == Refill::Greedy { (tokens, 1) } else { (1, tokens) };
        Some(Refills { period: self.length(), steps, size })
    }

    fn stamp(&self, slot: Micros, now: Micros) -> Micros {
        if matches!(self, Self::Bucket { .. }) { now } else { slot }
    }

    /// The length of a sliding window's slots.
    pub fn sliding_slot(&self) -> Option<Micros> {
        matches!(self, Self::Sliding { .. }).then(|| self.length() / SLOTS as u64)
    }

    /// When hits in the slot that starts at `slot` stop counting. Never, for a bucket.
    pub fn forgets(&self, slot: Micros) -> Micros {
        self.slot(slot).1.saturating_add(self.sliding_slot().map_or(0, |_| self.length()))
    }
}

impl Tally {
    /// Rebuilds a stored tally. `rest` is a bucket's progress, or a sliding window's earlier slots.
    pub fn from_parts(window: &Window, at: Micros, total: u64, rest: impl IntoIterator<Item = u64>) -> Self {
        let mut rest = rest.into_iter().peekable();
        let detail = match (window, rest.peek()) {
            (Window::Bucket { .. }, Some(&progress @ 1..)) => Detail::Progress(progress),
            (Window::Sliding { .. }, Some(_)) => {
                Detail::Earlier(Box::new([0; SLOTS].map(|_| rest.next().unwrap_or(0))))
            }
            _ => Detail::None,
        };
        Self { at, total, detail }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// The slot that a hit lands in now.
    pub(super) fn newest_slot(&self, window: &Window) -> Micros {
        if matches!(window, Window::Bucket { .. }) { 0 } else { self.at }
    }

    pub(super) fn heap_size(&self) -> usize {
        if matches!(self.detail, Detail::Earlier(_)) { size_of::<[u64; SLOTS]>() } else { 0 }
    }

    /// Ages the count to `now`. It never goes back, so a thread that was held up does no harm.
    pub fn age(&mut self, window: &Window, now: Micros) {
        self.advance(window, window.stamp(window.slot(now).0, now));
    }

    /// Ages a window to `slot`, or a bucket to `now`, by a clock that may have stepped back.
    /// If it has, the count is kept and ages from the new time.
    pub(super) fn follow(&mut self, window: &Window, slot: Micros, now: Micros) {
        let to = window.stamp(slot, now);
        self.advance(window, to);
        if self.at > now + CLOCK_STEP {
            self.at = to;
        }
    }

    fn advance(&mut self, window: &Window, to: Micros) {
        if to <= self.at {
            return;
        }
        match (window.refills(), window.sliding_slot()) {
            _ if self.total == 0 => self.detail = Detail::None,
            (Some(refills), _) => self.refill(&refills, to - self.at),
            (_, Some(length)) => self.shift((to - self.at) / length),
            _ => self.total = 0,
        }
        self.at = to;
    }

    /// In doubles, so that the result is the script's to the last bit.
    fn refill(&mut self, refills: &Refills, elapsed: Micros) {
        let period = refills.period as f64;
        let progress = self.progress() as f64 + elapsed as f64 * refills.steps as f64;
        let steps = (progress / period).floor();
        self.total = self.total.saturating_sub((steps * refills.size as f64) as u64);
        let left = (progress - steps * period).max(0.0) as u64;
        self.detail = if self.total == 0 || left == 0 { Detail::None } else { Detail::Progress(left) };
    }

    fn progress(&self) -> u64 {
        if let Detail::Progress(progress) = self.detail { progress } else { 0 }
    }

    fn shift(&mut self, by: u64) {
        let mut slots = self.slots();
        let by = (by as usize).min(slots.len());
        slots.rotate_right(by);
        slots[..by].fill(0);
        self.set_slots(slots);
    }

    /// Every slot's count, newest first.
    fn slots(&self) -> [u64; SLOTS + 1] {
        let mut slots = [0; SLOTS + 1];
        if let Detail::Earlier(earlier) = &self.detail {
            slots[1..].copy_from_slice(&earlier[..]);
        }
        slots[0] = self.total.saturating_sub(slots.iter().sum());
        slots
    }

    fn set_slots(&mut self, slots: [u64; SLOTS + 1]) {
        let [newest, earlier @ ..] = slots;
        self.total = slots.iter().sum();
        match &mut self.detail {
            detail if self.total == newest => *detail = Detail::None,
            Detail::Earlier(kept) => **kept = earlier,
            detail => *detail = Detail::Earlier(Box::new(earlier)),
        }
    }

    /// How many slots back `slot` is, unless it no longer counts.
    pub(super) fn slots_back(&self, window: &Window, slot: Micros) -> Option<usize> {
        match (self.newest_slot(window).saturating_sub(slot), window.sliding_slot()) {
            (0, _) => Some(0),
            (gap, Some(length)) => Some((gap / length) as usize).filter(|&back| back <= SLOTS),
            _ => None,
        }
    }

    /// The start and count of each slot that holds hits.
    pub(super) fn live_slots(&self, window: &Window) -> impl Iterator<Item = (Micros, u64)> + use<> {
        let (newest, length) = (self.newest_slot(window), window.sliding_slot().unwrap_or(0));
        let held = self.slots().into_iter().zip(0..).filter(|&(count, _)| count > 0);
        held.map(move |(count, back)| (newest.saturating_sub(back * length), count))
    }

    /// Adds to a slot, if it still counts, and returns how much that was. The total stops at `cap`.
    pub(super) fn add(&mut self, window: &Window, slot: Micros, count: u64, cap: u64) -> u64 {
        let count = count.min(cap.saturating_sub(self.total));
        match self.slots_back(window, slot) {
            Some(0) => self.total += count,
            Some(back) => {
                let mut slots = self.slots();
                slots[back] += count;
                self.set_slots(slots);
            }
            None => return 0,
        }
        count
    }

    /// Takes hits back from a slot and then from earlier ones, never past empty.
    pub(super) fn remove(&mut self, window: &Window, slot: Micros, mut count: u64) {
        let Some(back) = self.slots_back(window, slot) else { return };
        if let Window::Sliding { .. } = window {
            let mut slots = self.slots();
            for held in &mut slots[back..] {
                let taken = count.min(*held);
                *held -= taken;
                count -= taken;
            }
            self.set_slots(slots);
        } else {
            self.total = self.total.saturating_sub(count);
            if self.total == 0 {
                self.detail = Detail::None;
            }
        }
    }

    /// When the total will have fallen by `count`, or to nothing, if no more hits come.
    pub fn falls_by(&self, window: &Window, count: u64) -> Micros {
        let count = count.min(self.total);
        if let Some(Refills { period, steps, size }) = window.refills() {
            let needed = u128::from(count.div_ceil(size)) * u128::from(period);
            let wait = needed.saturating_sub(self.progress().into()).div_ceil(steps.into());
            return self.at.saturating_add(wait.try_into().unwrap_or(Micros::MAX));
        }
        let mut gone = 0;
        let back = match &self.detail {
            Detail::Earlier(earlier) => earlier.iter().rposition(|held| {
                gone += held;
                gone >= count
            }),
            _ => None,
        };
        let earlier_by = back.zip(window.sliding_slot()).map_or(0, |(back, length)| (back as u64 + 1) * length);
        window.forgets(self.at) - earlier_by
    }
}

#[cfg(test)]
mod tests;
