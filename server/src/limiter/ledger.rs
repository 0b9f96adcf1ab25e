//! What a counter and the store owe each other. Counters at rest have no ledger.

use super::batch::{Change, ChangeKind};
use super::outage::OutageShare;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// Hits already counted in the store, in the newest slot, that this replica may hand out.
    pub credit: u64,
    /// Applied to the local count but not yet sent: at most one of each kind for a slot.
    pub pending: Vec<Change>,
    /// Hits admitted against the overshoot margin: not yet sent, and in flight.
    pub risked: u64,
    pub risked_in_flight: u64,
    /// The charges of the batch in flight.
    pub debt_in_flight: u64,
    pub outage: Option<Box<OutageShare>>,
}

impl Ledger {
    /// Adds a change to those pending. Giving back first cancels a charge that was never sent;
    /// the amount cancelled is returned.
    pub fn push(&mut self, mut change: Change) -> u64 {
        let mut cancelled = 0;
        if change.kind != ChangeKind::Charge
            && let Some(charge) = self.find(ChangeKind::Charge, &change)
        {
            cancelled = charge.count.min(change.count);
            charge.count -= cancelled;
            change.count -= cancelled;
            self.pending.retain(|pending| pending.count > 0);
        }
        if let Some(same) = self.find(change.kind, &change) {
            same.count = (same.count + change.count).min(super::MAX_COUNT);
        } else if change.count > 0 {
            self.pending.reserve_exact(1);
            self.pending.push(change);
        }
        cancelled
    }

    fn find(&mut self, kind: ChangeKind, beside: &Change) -> Option<&mut Change> {
        self.pending.iter_mut().find(|pending| pending.kind == kind && pending.slot == beside.slot)
    }

    /// Charges that the store has not confirmed.
    pub fn debt(&self) -> u64 {
        charges(&self.pending) + self.debt_in_flight
    }

    /// Whether forgetting the counter would lose something that the store does not hold.
    pub fn is_open(&self) -> bool {
        self.credit > 0 || !self.pending.is_empty()
    }

    pub fn heap_size(&self) -> usize {
        size_of::<Self>()
            + self.pending.capacity() * size_of::<Change>()
            + self.outage.as_ref().map_or(0, |share| share.heap_size())
    }
}

pub(super) fn charges(changes: &[Change]) -> u64 {
    changes.iter().filter(|change| change.kind == ChangeKind::Charge).map(|change| change.count).sum()
}
