//! What a replica sends to the store, and what comes back.

use std::ops::Range;
use std::sync::Arc;

use super::table::Id;
use super::waiter::Waiter;
use super::{Micros, Tally, Window};

/// Tells a stored count from the one that a reset replaced it with. Zero means no stored count.
pub type Generation = u32;

/// One atomic step of the store: age each counter and apply its changes, then make the takes in order.
#[derive(Default)]
pub struct Batch {
    pub counters: Vec<CounterOp>,
    pub takes: Vec<Take>,
    pub(super) names: Vec<u8>,
    pub(super) waiters: Vec<Arc<Waiter>>,
}

impl Batch {
    pub fn name(&self, counter: &CounterOp) -> &[u8] {
        &self.names[counter.name.clone()]
    }
}

#[derive(Debug)]
pub struct CounterOp {
    pub(super) id: Id,
    pub(super) name: Range<usize>,
    pub window: Window,
    /// The slot to age a window to. A bucket ages by the store's own clock.
    pub slot: Micros,
    /// The most that charges can bring the count to.
    pub cap: u64,
    pub changes: Vec<Change>,
}

impl CounterOp {
    /// A number that differs between counters, to spread their expiry.
    pub fn scatter(&self) -> u64 {
        self.id.scatter()
    }
}

/// Something that has happened on a replica, which the store accepts without a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub kind: ChangeKind,
    pub slot: Micros,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Charge,
    Refund,
    /// Unused credit. It is dropped if the count has been reset since the grant.
    Return(Generation),
    /// What the replica last saw, after the store lost data. The most that any replica saw is kept.
    Restore(Generation),
}

/// A request for `amount`, which fits if the count then stays within `ceiling`.
pub struct Take {
    /// An index into the batch's counters.
    pub counter: usize,
    pub amount: u64,
    pub ceiling: u64,
    pub mode: TakeMode,
    /// If this take does not fit, its group's conditional takes are undone.
    pub required: bool,
    /// The last take of its group.
    pub ends_group: bool,
    /// Indexes of the waiter and its ask. A take with none is a lease.
    pub(super) wanted_by: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TakeMode {
    Probe,
    IfFits,
    Always,
}

/// The store's answer, in the batch's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub counters: Vec<Stored>,
    pub takes: Vec<Taken>,
}

/// A counter as the batch left it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub generation: Generation,
    pub tally: Tally,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taken {
    pub fits: bool,
    pub granted: u64,
    /// The count just after this take.
    pub total: u64,
}
