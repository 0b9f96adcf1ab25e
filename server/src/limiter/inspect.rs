//! Looks at and outdates counters, for operators.

use super::{Ask, Limiter, Micros, Tally, Window, is_bookkeeping};

/// A count in this replica's memory.
pub struct Held {
    pub name: String,
    pub window: Window,
    /// As it was last used, to be aged to the present.
    pub tally: Tally,
}

impl Limiter {
    /// Has the counter of `ask`, if this replica holds it, read from the store again.
    pub fn outdate(&self, ask: &Ask, now: Micros) {
        let id = self.table.id(&ask.name, &ask.limit.window);
        let scene = self.scene(id, self.lane_of(ask.name.as_bytes()), now);
        self.table.update(id, |counter| counter.outdate(scene));
    }

    /// Up to `most` of the counts whose names start with `prefix`, in no order. It locks one
    /// partition at a time.
    pub fn list(&self, prefix: &str, most: usize) -> Vec<Held> {
        let mut found = Vec::new();
        for partition in 0..self.table.partitions() {
            if found.len() == most {
                break;
            }
            self.table.retain(partition, |_, counter| {
                let is_wanted = counter.name().starts_with(prefix.as_bytes()) && !is_bookkeeping(counter.name());
                if is_wanted && found.len() < most && counter.used() > 0 {
                    found.push(counter.held());
                }
                true
            });
        }
        found
    }
}
