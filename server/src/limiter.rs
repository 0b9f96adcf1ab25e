//! Counting. Nothing here does I/O or reads a clock: time is an argument, and the store is a peer
//! that is handed [`Batch`]es by someone else.
//!
//! A request is a list of [`Ask`]s. Each is judged against its counter and its cost is held; what
//! the replica cannot judge alone waits for the store. Once every ask is judged, the holds are kept
//! or given back together.

mod ask;
mod batch;
mod budget;
mod calendar;
mod counter;
mod decide;
mod exchange;
pub mod inspect;
mod lane;
mod lease;
mod ledger;
mod limit;
mod name;
mod outage;
mod table;
mod tally;
mod upkeep;
mod waiter;
mod window;

#[cfg(test)]
pub(crate) mod model;
#[cfg(test)]
mod simulation;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

pub use ask::{Ask, Charge, Outcome, Role, is_denied};
pub use batch::{Batch, Change, ChangeKind, CounterOp, Generation, Reply, Stored, Take, TakeMode, Taken};
pub use calendar::{Calendar, CalendarError};
pub use limit::{Limit, OnStoreFailure, Overshoot};
pub use name::{CounterName, entries_in, is_bookkeeping};
pub use tally::{MAX_COUNT, Refills, Tally};
pub use upkeep::Swept;
pub use waiter::Ticket;
pub use window::{Micros, Refill, SECOND, Unit, Window};

use budget::RefreshBudget;
use counter::Scene;
use lane::Lane;
use table::{Id, Table};
use upkeep::Upkeep;

#[derive(Clone, Debug)]
pub struct Options {
    /// How many batches the store takes at once. With none there is no store, and the replica owns
    /// every limit.
    pub lanes: usize,
    /// The size of the fleet until the store says.
    pub replicas: u32,
    /// The most bytes that counters may take.
    pub memory: usize,
    /// Whether to admit a new key, uncounted, when memory is full of counters that must stay.
    pub allow_when_full: bool,
    /// The most calls that wait for one lane. Further ones are decided as in an outage.
    pub max_waiters: usize,
    /// Makes a run repeatable. Leave it out in production, where the hash key must be secret.
    pub seed: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { lanes: 0, replicas: 1, memory: 512 << 20, allow_when_full: false, max_waiters: 16_384, seed: None }
    }
}

/// Running totals since the start.
#[derive(Debug, Default)]
pub struct Stats {
    pub decisions: AtomicU64,
    /// Decisions that waited for the store.
    pub waited: AtomicU64,
    /// Decisions that a limit's policy for an outage took part in.
    pub degraded: AtomicU64,
    /// Counters with a live count that were freed to stay under the memory cap.
    pub evicted: AtomicU64,
    /// Asks that found no room for their counter.
    pub refused: AtomicU64,
}

pub enum Progress {
    Decided(Vec<Ask>),
    Waiting(Ticket),
}

pub struct Limiter {
    table: Table,
    lanes: Box<[Lane]>,
    replicas: AtomicU32,
    budget: RefreshBudget,
    upkeep: Upkeep,
    closing: AtomicBool,
    options: Options,
    pub stats: Stats,
}

impl Limiter {
    pub fn new(options: Options) -> Self {
        Self {
            table: Table::new(options.memory, options.seed),
            lanes: (0..options.lanes).map(|_| Lane::default()).collect(),
            replicas: AtomicU32::new(if options.lanes == 0 { 1 } else { options.replicas.max(1) }),
            budget: RefreshBudget::default(),
            upkeep: Upkeep::default(),
            closing: AtomicBool::new(false),
            options,
            stats: Stats::default(),
        }
    }

    pub fn replicas(&self) -> u32 {
        self.replicas.load(Relaxed)
    }

    pub fn set_replicas(&self, replicas: u32) {
        self.replicas.store(replicas.max(1), Relaxed);
    }

    pub fn counters(&self) -> usize {
        self.table.len()
    }

    /// The bytes that counters take, as counted against the cap.
    pub fn memory(&self) -> usize {
        self.table.bytes()
    }

    pub fn lanes(&self) -> usize {
        self.lanes.len()
    }

    /// Whether every lane's breaker is closed.
    pub fn store_is_up(&self) -> bool {
        !self.lanes.iter().any(Lane::is_down)
    }

    /// The lane of every counter with this name. It is part of the storage format.
    pub fn lane_of(&self, name: &[u8]) -> usize {
        match self.lanes.len() {
            0 | 1 => 0,
            lanes => name::stable_hash(name) as usize % lanes,
        }
    }

    fn scene(&self, id: Id, lane: usize, now: Micros) -> Scene<'_> {
        Scene { id, now, replicas: self.replicas(), lane: self.lanes.get(lane), budget: &self.budget }
    }
}
