//! The store's step in Rust: what the simulation runs against, and what the script is held to.

use std::collections::BTreeMap;

use super::{Batch, Change, ChangeKind, CounterOp, Generation, Micros, Reply, Stored, TakeMode, Taken, Window};

#[derive(Default)]
pub(crate) struct ModelStore {
    counts: BTreeMap<String, Stored>,
    /// The most that any replica has restored to a slot.
    restored: BTreeMap<(String, Micros), u64>,
}

fn key(name: &[u8], window: &Window) -> String {
    format!("{}:{window}", String::from_utf8_lossy(name))
}

impl ModelStore {
    pub fn total(&self, name: &[u8], window: &Window, now: Micros) -> u64 {
        let mut tally = self.counts.get(&key(name, window)).cloned().unwrap_or_default().tally;
        tally.age(window, now);
        tally.total()
    }

    /// Deletes every count, as an operator would.
    pub fn reset(&mut self) {
        self.counts.clear();
    }

    pub fn apply(&mut self, batch: &Batch, now: Micros) -> Reply {
        let keys: Vec<String> = batch.counters.iter().map(|op| key(batch.name(op), &op.window)).collect();
        let mut counters: Vec<Stored> =
            keys.iter().zip(&batch.counters).map(|(key, op)| self.load(key, op, now)).collect();
        let mut takes = Vec::new();
        for group in batch.takes.split_inclusive(|take| take.ends_group) {
            let first = takes.len();
            for take in group {
                let (op, tally) = (&batch.counters[take.counter], &mut counters[take.counter].tally);
                let fits = tally.total() + take.amount <= take.ceiling;
                let granted = match take.mode {
                    TakeMode::Always => tally.add(&op.window, Micros::MAX, take.amount, op.cap),
                    TakeMode::IfFits if fits => tally.add(&op.window, Micros::MAX, take.amount, take.ceiling),
                    _ => 0,
                };
                takes.push(Taken { fits, granted, total: tally.total() });
            }
            let sunk = group.iter().zip(&takes[first..]).any(|(take, taken)| take.required && !taken.fits);
            for (take, taken) in group.iter().zip(&mut takes[first..]) {
                if sunk && take.mode != TakeMode::Always {
                    let (op, tally) = (&batch.counters[take.counter], &mut counters[take.counter].tally);
                    tally.remove(&op.window, Micros::MAX, std::mem::take(&mut taken.granted));
                    taken.total = tally.total();
                }
            }
        }
        for (key, stored) in keys.into_iter().zip(&mut counters) {
            if stored.tally.total() == 0 {
                stored.generation = 0;
                self.counts.remove(&key);
                continue;
            }
            if stored.generation == 0 {
                stored.generation = (now % u64::from(Generation::MAX)) as Generation + 1;
            }
            self.counts.insert(key, stored.clone());
        }
        Reply { counters, takes }
    }

    fn load(&mut self, key: &str, op: &CounterOp, now: Micros) -> Stored {
        let mut stored = self.counts.get(key).cloned().unwrap_or_default();
        stored.tally.follow(&op.window, op.slot, now);
        for &Change { kind, slot, count } in &op.changes {
            let Stored { generation, tally } = &mut stored;
            if tally.slots_back(&op.window, slot).is_none() {
                continue;
            }
            let raise = match kind {
                ChangeKind::Charge => count,
                ChangeKind::Return(granted_in) if granted_in != *generation => 0,
                ChangeKind::Return(_) | ChangeKind::Refund => {
                    tally.remove(&op.window, slot, count);
                    *generation = if tally.total() == 0 { 0 } else { *generation };
                    0
                }
                ChangeKind::Restore(seen_in) if seen_in == *generation => {
                    let slot = slot.min(tally.newest_slot(&op.window));
                    let held = tally.live_slots(&op.window).find(|live| live.0 == slot).map_or(0, |live| live.1);
                    count.saturating_sub(held)
                }
                ChangeKind::Restore(_) => {
                    let most = self.restored.entry((key.to_owned(), slot)).or_default();
                    count.saturating_sub(std::mem::replace(most, count.max(*most)))
                }
            };
            tally.add(&op.window, slot, raise, op.cap);
        }
        stored
    }
}
