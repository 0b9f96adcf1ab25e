//! What a replica can decide about an ask without waiting.

use super::{Counter, FRESH_VIEW, STALE_VIEW, Scene};
use crate::limiter::ask::{Ask, Charge, Hold, Source};
use crate::limiter::budget::Need;
use crate::limiter::lane::Visit;
use crate::limiter::outage::OutageShare;
use crate::limiter::{OnStoreFailure, Overshoot, SECOND, lease};

/// Refreshes of a full counter slow from 100 ms to 800 ms, so a flood on it never has to wait.
const MAX_STRAIN: u8 = 4;
/// A smaller lease is renewed by the next call that waits, which costs the store less.
const SMALLEST_RENEWED_LEASE: u64 = 8;

impl Counter {
    /// Whether the ask would be denied here and now. Changes nothing.
    pub fn denies(&self, ask: &Ask, scene: Scene<'_>) -> bool {
        let would_ask = || self.doubts_denial(ask, scene) && scene.budget.allows(Need::Verdict, scene.now);
        !ask.fits_beside(self.used()) && !scene.lane.is_some_and(|lane| lane.is_down() || would_ask())
    }

    fn doubts_denial(&self, ask: &Ask, scene: Scene<'_>) -> bool {
        ask.cost <= ask.max() && ask.limit.overshoot != Overshoot::Unbounded && self.viewed.age(scene.now) > STALE_VIEW
    }

    /// Decides the ask and holds its cost, or leaves it undecided for the store.
    /// The request is `doomed` if another of its asks has already denied it.
    pub fn judge(&mut self, ask: &mut Ask, doomed: bool, scene: Scene<'_>) {
        let holds = ask.holds(doomed);
        let fits = ask.fits_beside(self.used());
        ask.fits = match scene.lane {
            None if fits && holds => {
                self.charge(ask, Source::Debt, scene);
                Some(true)
            }
            None => Some(fits),
            Some(lane) if lane.is_down() => return self.judge_alone(ask, doomed, scene),
            Some(_) if !fits => self.trusts_denial(ask, scene).then_some(false),
            Some(_) if holds => self.cover(ask, scene).then_some(true),
            Some(_) => self.trusts_view(ask, doomed, scene).then_some(true),
        };
        if ask.fits.is_some() {
            self.conclude(ask, scene);
        }
    }

    fn conclude(&mut self, ask: &mut Ask, scene: Scene<'_>) {
        // At once, so that a later ask of the same request sees it.
        if ask.charge == Charge::Always && ask.spends() && ask.hold.is_none() {
            self.charge(ask, Source::Debt, scene);
        }
        self.describe(ask, 0, scene.now);
    }

    fn trusts_denial(&mut self, ask: &Ask, scene: Scene<'_>) -> bool {
        if self.doubts_denial(ask, scene) && scene.budget.take(Need::Verdict, scene.now) {
            return false;
        }
        let is_due = ask.cost <= ask.max() && self.viewed.age(scene.now) >= FRESH_VIEW << self.strain.saturating_sub(1);
        if is_due && self.refresh(Need::Verdict, Visit::Now, scene) {
            self.strain = (self.strain.max(1) + 1).min(MAX_STRAIN);
        }
        true
    }

    /// Whether the view is good enough for an ask that spends nothing.
    fn trusts_view(&mut self, ask: &Ask, doomed: bool, scene: Scene<'_>) -> bool {
        let age = self.viewed.age(scene.now);
        let never_waits = ask.limit.overshoot == Overshoot::Unbounded;
        if ask.is_refund() {
            // Waiting lets the caller count on the refund in its next call, to any replica.
            return ask.cost == 0 || never_waits;
        }
        if doomed {
            return age <= STALE_VIEW || never_waits || !scene.budget.take(Need::Figures, scene.now);
        }
        let trusted = age < FRESH_VIEW || never_waits;
        if trusted && age >= FRESH_VIEW / 2 {
            self.refresh(if never_waits { Need::Verdict } else { Need::Figures }, Visit::Now, scene);
        }
        trusted
    }

    fn refresh(&mut self, need: Need, visit: Visit, scene: Scene<'_>) -> bool {
        let starts = self.visit == Visit::NotDue && !self.in_flight && scene.budget.take(need, scene.now);
        if starts {
            self.schedule(visit, scene);
        }
        starts
    }

    /// Holds the cost from credit, or else from the overshoot margin.
    fn cover(&mut self, ask: &mut Ask, scene: Scene<'_>) -> bool {
        if ask.limit.overshoot != Overshoot::Unbounded && lease::could_cover(ask.cost, ask.max()) {
            self.demand.note(ask.cost, scene.now);
        }
        if self.spend_credit(ask) {
            let lease = self.lease(scene);
            if lease >= SMALLEST_RENEWED_LEASE && self.credit() <= lease / 2 && !self.in_flight {
                // A renewal that can wait for the next tick shares its batch with others.
                self.schedule(if self.demand.soon_spends(self.credit()) { Visit::Now } else { Visit::Later }, scene);
            } else if self.viewed.age(scene.now) > STALE_VIEW - FRESH_VIEW {
                self.refresh(Need::Figures, Visit::Later, scene);
            }
            return true;
        }
        let allowance = ask.limit.overshoot.allowance(ask.limit.max, scene.replicas);
        let risked = self.ledger.as_ref().map_or(0, |ledger| ledger.risked + ledger.risked_in_flight) + ask.cost;
        if risked > allowance {
            return false;
        }
        self.ledger().risked += ask.cost;
        self.charge(ask, Source::Allowance, scene);
        if risked >= allowance / 2 {
            self.schedule(Visit::Now, scene);
        }
        true
    }

    pub(super) fn spend_credit(&mut self, ask: &mut Ask) -> bool {
        let covered = self.credit() >= ask.cost;
        if covered {
            self.ledger().credit -= ask.cost;
            ask.hold = Some(Hold { source: Source::Credit, slot: self.slot(), amount: ask.cost });
        }
        covered
    }

    /// Decides the ask by its limit's failure policy, because the store has not answered.
    pub fn judge_alone(&mut self, ask: &mut Ask, doomed: bool, scene: Scene<'_>) {
        let policy = ask.limit.on_store_failure;
        let debt = self.ledger.as_ref().filter(|_| policy == OnStoreFailure::Allow).map_or(0, |ledger| ledger.debt());
        let holds = ask.holds(doomed);
        let mut refused_until = None;
        let fits = ask.fits_beside(self.used().saturating_sub(debt));
        if fits && !ask.is_refund() && !(holds && self.spend_credit(ask)) {
            ask.outcome.degraded = true;
            refused_until = match policy {
                OnStoreFailure::Deny => Some(scene.now + SECOND),
                _ if !holds => None,
                OnStoreFailure::Allow => {
                    self.charge(ask, Source::Debt, scene);
                    None
                }
                OnStoreFailure::Share | OnStoreFailure::Local(_) => {
                    let left = ask.max().saturating_sub(self.used());
                    let share =
                        self.ledger().outage.get_or_insert_with(|| Box::new(OutageShare::new(ask.limit.window)));
                    let taken = share.take(&ask.limit, ask.cost, left, scene.replicas, scene.now);
                    taken.map(|()| self.charge(ask, Source::Outage, scene)).err()
                }
            };
        }
        ask.fits = Some(fits && refused_until.is_none());
        self.conclude(ask, scene);
        if let Some(until) = refused_until {
            ask.outcome.retry_at = Some(until.max(scene.now + SECOND));
        }
    }
}
