//! A counter's side of a batch, and its upkeep between calls.

use super::{Counter, STALE_VIEW, Scene};
use crate::limiter::ask::{Ask, Hold, Source};
use crate::limiter::batch::{Change, ChangeKind, CounterOp, Stored};
use crate::limiter::lane::{Lane, Visit};
use crate::limiter::lease::{self, Moment};
use crate::limiter::ledger::charges;
use crate::limiter::{Micros, SECOND};

/// Credit goes back after this long without a hit.
const IDLE_CREDIT: Micros = 10 * SECOND;
/// An empty counter is kept this long after its last use, for its view and its rate.
const IDLE_COUNTER: Micros = 2 * SECOND;

impl Counter {
    pub(super) fn lease(&self, scene: Scene<'_>) -> u64 {
        self.demand.lease(&self.window, self.max.into(), self.used(), scene.replicas)
    }

    /// The amount and ceiling of the take that would top up this counter's credit.
    pub fn renewal(&self, scene: Scene<'_>) -> Option<(u64, u64)> {
        let lease = self.lease(scene);
        let is_wanted = lease > self.credit() && self.demand.idle(scene.now) < SECOND;
        is_wanted.then(|| (lease - self.credit(), lease::ceiling(lease, self.max.into(), scene.replicas)))
    }

    /// Serves a waiting ask from credit that has arrived since it queued.
    /// Credit too small for it goes back first, so that it cannot stand in the ask's way.
    pub fn serve_from_credit(&mut self, ask: &mut Ask, scene: Scene<'_>) -> bool {
        let served = ask.fits_beside(self.used()) && self.spend_credit(ask);
        if served {
            ask.fits = Some(true);
            self.describe(ask, 0, scene.now);
        } else if !self.in_flight {
            self.return_credit(self.slot(), Visit::NotDue, scene);
        }
        served
    }

    pub fn is_due(&self) -> bool {
        self.visit != Visit::NotDue
    }

    pub fn is_in_flight(&self) -> bool {
        self.in_flight
    }

    /// Lets the counter be queued again, after the entry that it had was used up.
    pub fn requeue(&mut self, scene: Scene<'_>) {
        let visit = std::mem::replace(&mut self.visit, Visit::NotDue);
        self.schedule(visit.min(Visit::Later), scene);
    }

    /// Hands everything pending to a batch. `names` is where the batch keeps its counters' names.
    pub fn depart(&mut self, names: &mut Vec<u8>, scene: Scene<'_>) -> CounterOp {
        (self.visit, self.in_flight) = (Visit::NotDue, true);
        let mut changes = Vec::new();
        if let Some(ledger) = &mut self.ledger {
            changes = std::mem::take(&mut ledger.pending);
            ledger.risked_in_flight = std::mem::take(&mut ledger.risked);
            ledger.debt_in_flight = charges(&changes);
        }
        if self.needs_restoring(scene) {
            changes = self.restoration(changes);
        }
        let start = names.len();
        names.extend_from_slice(&self.name);
        CounterOp {
            id: scene.id,
            name: start..names.len(),
            window: self.window,
            slot: self.slot(),
            cap: self.cap(),
            changes,
        }
    }

    fn needs_restoring(&self, scene: Scene<'_>) -> bool {
        self.tally.total() > 0 && scene.lane.is_some_and(|lane| lane.epoch() != self.epoch)
    }

    /// What the store last held, then the charges it never heard of. The first covers the other changes.
    fn restoration(&self, mut changes: Vec<Change>) -> Vec<Change> {
        changes.retain(|change| change.kind == ChangeKind::Charge);
        let mut known = self.tally.clone();
        changes.iter().for_each(|charge| known.remove(&self.window, charge.slot, charge.count));
        let kind = ChangeKind::Restore(self.generation);
        known.live_slots(&self.window).map(|(slot, count)| Change { kind, slot, count }).chain(changes).collect()
    }

    /// Takes back the changes of a batch that the store did not apply.
    pub fn turn_back(&mut self, op: &CounterOp) {
        self.in_flight = false;
        let ledger = self.ledger();
        let since = std::mem::take(&mut ledger.pending);
        for &change in op.changes.iter().filter(|change| !matches!(change.kind, ChangeKind::Restore(_))).chain(&since) {
            ledger.push(change);
        }
        ledger.risked += std::mem::take(&mut ledger.risked_in_flight);
        ledger.debt_in_flight = 0;
    }

    /// Adopts the store's count as the new view.
    pub fn arrive(&mut self, op: &CounterOp, stored: &Stored, scene: Scene<'_>) {
        let restored = op.changes.iter().any(|change| matches!(change.kind, ChangeKind::Restore(_)));
        // An empty count has merely expired. Any other with a new generation was reset, credit and all.
        let was_reset = stored.generation != self.generation && !restored && self.tally.total() > 0;
        let slot = self.slot();
        self.tally = stored.tally.clone();
        self.age_tally(scene);
        (self.generation, self.viewed, self.in_flight) = (stored.generation, Moment::at(scene.now), false);
        self.epoch = scene.lane.map_or(0, Lane::epoch);
        let Some(mut ledger) = self.ledger.take() else { return };
        (ledger.risked_in_flight, ledger.debt_in_flight) = (0, 0);
        if was_reset {
            ledger.credit = 0;
        }
        if let Some(share) = &mut ledger.outage {
            share.outdate();
        }
        ledger.pending.iter().for_each(|&change| self.apply(change));
        if !ledger.pending.is_empty() {
            self.schedule(Visit::Later, scene);
        }
        self.ledger = Some(ledger);
        self.leave(slot, scene);
    }

    /// Turns a grant from `stored` into a hold, unless it is of nothing or its slot has ended since.
    pub fn accept(&mut self, amount: u64, stored: &Stored, scene: Scene<'_>) -> Option<Hold> {
        if amount == 0 {
            return None;
        }
        let hold = Hold { source: Source::Grant, slot: stored.tally.newest_slot(&self.window), amount };
        if hold.slot == self.slot() {
            return Some(hold);
        }
        self.release(hold, scene);
        None
    }

    pub fn add_credit(&mut self, amount: u64) {
        self.ledger().credit += amount;
    }

    /// Returns idle credit, or all of it when `closing`, and queues whatever the store should hear.
    pub fn tidy(&mut self, closing: bool, scene: Scene<'_>) {
        self.age(scene);
        if closing || self.demand.idle(scene.now) >= IDLE_CREDIT {
            self.return_credit(self.slot(), Visit::Later, scene);
        }
        if self.needs_restoring(scene) || self.ledger.as_ref().is_some_and(|ledger| !ledger.pending.is_empty()) {
            self.schedule(Visit::Later, scene);
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.outage.take_if(|share| {
                share.age(scene.now);
                share.is_unused()
            });
        }
        self.ledger.take_if(|ledger| !ledger.is_open() && ledger.outage.is_none() && !self.in_flight);
    }

    /// Whether the store holds everything that this counter knows.
    pub fn is_settled(&self, scene: Scene<'_>) -> bool {
        !self.in_flight && !self.needs_restoring(scene) && !self.ledger.as_ref().is_some_and(|ledger| ledger.is_open())
    }

    /// Whether the counter holds nothing worth its memory.
    pub fn is_blank(&self, now: Micros) -> bool {
        self.tally.total() == 0
            && self.ledger.is_none()
            && !self.in_flight
            && !self.is_due()
            && self.viewed.age(now) > STALE_VIEW
            && self.demand.idle(now) > IDLE_COUNTER
    }
}
