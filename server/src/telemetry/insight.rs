//! What this replica has lately been asked: its busiest keys, and descriptors that matched nothing.
//! Memory is fixed, and most decisions of a busy replica cost one random number.

mod sampler;
mod tables;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;

use crate::decision::{Decision, Descriptor, Intent, Request, Status, Verdict};
use crate::limiter::Micros;
use sampler::Sampler;
pub use tables::Seen;
use tables::{Heaviest, Latest};

/// Each kind is sampled by itself, so that a flood of allowed calls does not hide a few denials.
#[derive(Default)]
pub struct Insight {
    consumers: Sampled<Heaviest>,
    denied: Sampled<Heaviest>,
    unmatched: Sampled<Latest>,
    /// Keyed, since callers choose what is hashed.
    hasher: RandomState,
}

#[derive(Default)]
struct Sampled<T> {
    sampler: Sampler,
    table: Mutex<T>,
}

impl Insight {
    #[inline]
    pub fn decided(&self, request: &Request, decision: &Decision<'_>) {
        for (descriptor, status) in request.descriptors.iter().zip(&decision.statuses) {
            let (kind, amount) = match descriptor.intent {
                _ if !is_matched(status) => {
                    if let Some(weight) = self.unmatched.sampler.draw(decision.at) {
                        self.note_unmatched(&request.domain, descriptor, weight, decision.at);
                    }
                    continue;
                }
                Intent::Peek | Intent::Refund { .. } => continue,
                Intent::Report => (&self.consumers, descriptor.cost),
                _ if decision.allowed => (&self.consumers, descriptor.cost),
                _ if status.verdict == Verdict::Over => (&self.denied, 1),
                _ => continue,
            };
            if let Some(weight) = kind.sampler.draw(decision.at) {
                self.note_key(&kind.table, decision, descriptor, amount.saturating_mul(weight));
            }
        }
    }

    #[cold]
    fn note_key(&self, table: &Mutex<Heaviest>, decision: &Decision<'_>, descriptor: &Descriptor, amount: u64) {
        let (Some(domain), 1..) = (decision.domain, amount) else { return };
        // By the counter, so that spellings and addresses that count together show as one key.
        let id = match domain.find(&descriptor.entries).filter(|_| descriptor.limit.is_none()) {
            Some(found) => self.hasher.hash_one(found.counter),
            None => self.hasher.hash_one((&domain.name, &descriptor.entries)),
        };
        table.lock().add(id, &domain.name, &descriptor.entries, amount, decision.at);
    }

    #[cold]
    fn note_unmatched(&self, domain: &str, descriptor: &Descriptor, weight: u64, now: Micros) {
        let entries = &descriptor.entries;
        let shape =
            entries.iter().fold(self.hasher.hash_one(domain), |shape, entry| self.hasher.hash_one((shape, &entry.key)));
        self.unmatched.table.lock().add(self.hasher.hash_one((shape, entries)), shape, domain, entries, weight, now);
    }

    /// The keys that spent most and those denied most, each from the highest down, and for how many seconds.
    pub fn top_keys(&self, now: Micros) -> (Vec<Seen>, Vec<Seen>, u32) {
        let [consumers, denied] = [&self.consumers, &self.denied].map(|kind| {
            let table = kind.table.lock().clone();
            table.ranking(now)
        });
        (consumers, denied, Heaviest::seconds_covered(now))
    }

    /// The latest first.
    pub fn unmatched(&self) -> Vec<Seen> {
        let table = self.unmatched.table.lock().clone();
        table.listing()
    }
}

/// A limit that the caller brings has a binding and no rule.
fn is_matched(status: &Status<'_>) -> bool {
    status.rule.is_some() || status.binding.is_some()
}
