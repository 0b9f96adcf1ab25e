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

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

pub use ask::{Ask, Charge, Outcome, Role, is_denied};
pub use batch::{Batch, Change, ChangeKind, CounterOp, Generation, Reply, Stored, Take, TakeMode, Taken};
pub use calendar::{Calendar, CalendarError};
pub use limit::{Limit, OnStoreFailure, Overshoot};
pub use name::CounterName;
pub use tally::{MAX_COUNT, Refills, Tally};
pub use upkeep::Swept;
pub use waiter::Ticket;
pub use window::{Micros, Refill, SECOND, Unit, Window};

use ask::Source;
use budget::RefreshBudget;
use counter::{Counter, Scene};
use lane::Lane;
use table::{Id, Table};
use upkeep::Upkeep;
use waiter::{Waiter, Waiting};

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
    /// Decisions that a failure policy took part in.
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

    /// Decides a request, all or nothing, or queues it for the store.
    pub fn decide(&self, mut asks: Vec<Ask>, now: Micros) -> Progress {
        self.stats.decisions.fetch_add(1, Relaxed);
        for ask in &mut asks {
            ask.id = self.table.id(&ask.name, &ask.limit.window);
            ask.lane = self.lane_of(ask.name.as_bytes());
            if let (Charge::Refund { charged_at }, 1..) = (ask.charge, ask.cost) {
                self.with_counter_if(
                    ask,
                    now,
                    || self.make_room(now),
                    |counter, ask, scene| {
                        counter.refund(ask.cost, charged_at, scene);
                    },
                );
            }
        }
        let doomed = asks.len() > 1 && self.is_doomed(&mut asks, now);
        for ask in &mut asks {
            let dooms = doomed && !ask.fits();
            self.judge(ask, now, |counter, ask, scene| counter.judge(ask, doomed, scene));
            if dooms {
                // Whatever has changed since: the other asks have held nothing.
                ask.fits = Some(false);
            }
        }
        if asks.iter().all(|ask| ask.fits.is_some()) {
            self.settle(&mut asks, now);
            return Progress::Decided(asks);
        }
        self.stats.waited.fetch_add(1, Relaxed);
        // A read costs little more once the request goes to the store anyway.
        for ask in asks.iter_mut().filter(|ask| ask.is_read() && ask.fits() && !self.lanes[ask.lane].is_down()) {
            ask.fits = None;
        }
        let waiter = Arc::new(Waiter::new(Waiting { asks, lanes: 0, decided: false, caller: None }));
        self.enqueue(&waiter, &mut waiter.lock(), now);
        Progress::Waiting(Ticket(waiter))
    }

    /// Stops waiting for the store, and decides what is left by the failure policies.
    pub fn give_up(&self, ticket: Ticket, now: Micros) -> Vec<Ask> {
        let mut waiting = ticket.0.lock();
        self.decide_alone(&mut waiting, now);
        std::mem::take(&mut waiting.asks)
    }

    /// Looks at every counter before any cost is held, so that a request which is denied anyway
    /// cannot keep another from the last of a limit.
    fn is_doomed(&self, asks: &mut [Ask], now: Micros) -> bool {
        for ask in asks.iter_mut() {
            let scene = self.scene(ask.id, ask.lane, now);
            let denied = self.table.update(ask.id, |counter| {
                counter.meet(ask, scene);
                counter.denies(ask, scene)
            });
            ask.fits = denied.unwrap_or(!ask.fits_beside(0)).then_some(false);
        }
        is_denied(asks)
    }

    fn scene(&self, id: Id, lane: usize, now: Micros) -> Scene<'_> {
        Scene { id, now, replicas: self.replicas(), lane: self.lanes.get(lane), budget: &self.budget }
    }

    /// Runs `step` on an ask's counter, which is made if need be: batches bound how many those are.
    fn with_counter(&self, ask: &mut Ask, now: Micros, step: impl FnMut(&mut Counter, &mut Ask, Scene<'_>)) {
        self.with_counter_if(ask, now, || true, step);
    }

    /// Runs `step` as a verdict on an ask, unless its counter is new and there is no room for it.
    fn judge(&self, ask: &mut Ask, now: Micros, step: impl FnMut(&mut Counter, &mut Ask, Scene<'_>)) {
        if !self.with_counter_if(ask, now, || self.make_room(now), step) {
            self.stats.refused.fetch_add(1, Relaxed);
            ask.fits = Some(ask.is_refund() || (self.options.allow_when_full && ask.fits_beside(0)));
            let retry_at = Some(now + SECOND);
            ask.outcome = Outcome { used: 0, at: now, reset_at: now + SECOND, retry_at, degraded: true };
        }
    }

    fn with_counter_if(
        &self,
        ask: &mut Ask,
        now: Micros,
        may_make: impl FnOnce() -> bool,
        mut step: impl FnMut(&mut Counter, &mut Ask, Scene<'_>),
    ) -> bool {
        let scene = self.scene(ask.id, ask.lane, now);
        let mut step = |counter: &mut Counter, ask: &mut Ask| {
            counter.meet(ask, scene);
            step(counter, ask, scene);
        };
        if self.table.update(scene.id, |counter| step(counter, ask)).is_some() {
            return true;
        }
        let makes = may_make();
        if makes {
            self.table.upsert(scene.id, Counter::new(ask, scene), now, |counter| step(counter, ask));
        }
        makes
    }

    /// Queues a request in the lane of each undecided ask.
    fn enqueue(&self, waiter: &Arc<Waiter>, waiting: &mut Waiting, now: Micros) {
        let mut lanes: SmallVec<[usize; 4]> = SmallVec::new();
        for ask in waiting.asks.iter().filter(|ask| ask.fits.is_none()) {
            if !lanes.contains(&ask.lane) {
                lanes.push(ask.lane);
            }
        }
        waiting.lanes = lanes.len();
        if !lanes.iter().all(|&lane| self.lanes[lane].push_waiter(waiter, self.options.max_waiters)) {
            self.decide_alone(waiting, now);
        }
    }

    /// Finishes a request once its last lane has answered, or queues it again for what it still lacks.
    fn lane_answered(&self, waiter: &Arc<Waiter>, waiting: &mut Waiting, now: Micros) {
        waiting.lanes = waiting.lanes.saturating_sub(1);
        if waiting.decided || waiting.lanes > 0 {
            return;
        }
        self.reopen_lapsed(&mut waiting.asks, now);
        if waiting.asks.iter().all(|ask| ask.fits.is_some()) {
            self.finish(waiting, now);
        } else {
            self.enqueue(waiter, waiting, now);
        }
    }

    /// Undoes holds whose slot ended during the wait: a hit must count in the slot it is admitted in.
    fn reopen_lapsed(&self, asks: &mut [Ask], now: Micros) {
        let allowed = !is_denied(asks);
        for ask in asks.iter_mut().filter(|ask| allowed && ask.fits()) {
            if let Some(hold) = ask.hold.take_if(|hold| hold.slot < ask.limit.window.slot(now).0) {
                ask.fits = None;
                self.with_counter(ask, now, |counter, _, scene| counter.release(hold, scene));
            }
        }
    }

    fn decide_alone(&self, waiting: &mut Waiting, now: Micros) {
        if waiting.decided {
            return;
        }
        self.reopen_lapsed(&mut waiting.asks, now);
        let doomed = is_denied(&waiting.asks);
        for ask in waiting.asks.iter_mut().filter(|ask| ask.fits.is_none()) {
            self.judge(ask, now, |counter, ask, scene| counter.judge_alone(ask, doomed, scene));
        }
        self.finish(waiting, now);
    }

    fn finish(&self, waiting: &mut Waiting, now: Micros) {
        self.settle(&mut waiting.asks, now);
        waiting.decided = true;
        if let Some(caller) = waiting.caller.take() {
            caller.wake();
        }
    }

    /// Makes what is held match what the request pays.
    fn settle(&self, asks: &mut [Ask], now: Micros) {
        let allowed = !is_denied(asks);
        for ask in asks.iter_mut().filter(|ask| ask.pays(allowed) != ask.hold.is_some()) {
            self.with_counter_if(
                ask,
                now,
                || !self.table.is_full(),
                |counter, ask, scene| {
                    match ask.hold.take() {
                        Some(hold) => counter.release(hold, scene),
                        None => counter.charge(ask, Source::Debt, scene),
                    }
                    counter.describe(ask, 0, now);
                },
            );
        }
        if !allowed && asks.len() > 1 {
            self.time_repeats(asks, now);
        }
        if asks.iter().any(|ask| ask.outcome.degraded) {
            self.stats.degraded.fetch_add(1, Relaxed);
        }
    }

    /// Asks on one counter can be retried only when it has room for all of them.
    fn time_repeats(&self, asks: &mut [Ask], now: Micros) {
        let mut spenders: SmallVec<[&mut Ask; 8]> =
            asks.iter_mut().filter(|ask| ask.role == Role::Required && ask.spends()).collect();
        spenders.sort_by_key(|ask| ask.id.scatter());
        for repeats in spenders.chunk_by_mut(|a, b| a.id == b.id).filter(|repeats| repeats.len() > 1) {
            let mut cost = 0;
            for ask in repeats {
                cost = (cost + ask.cost).min(MAX_COUNT);
                let room_at = self.table.update(ask.id, |counter| counter.has_room_at(ask.max().saturating_sub(cost)));
                let retry_at = ask.outcome.retry_at.filter(|_| cost <= ask.max());
                ask.outcome.retry_at = retry_at.map(|at| at.max(room_at.flatten().unwrap_or(now)));
            }
        }
    }
}
