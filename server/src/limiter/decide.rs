//! Judges a request's asks together, all or nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::ask::{Ask, Charge, Outcome, Role, Source, is_denied};
use super::counter::{Counter, Scene};
use super::waiter::{Ticket, Waiter, Waiting};
use super::{Limiter, MAX_COUNT, Micros, Progress, SECOND};

impl Limiter {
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

    /// Runs `step` on an ask's counter, which is made if need be: batches bound how many those are.
    pub(super) fn with_counter(&self, ask: &mut Ask, now: Micros, step: impl FnMut(&mut Counter, &mut Ask, Scene<'_>)) {
        self.with_counter_if(ask, now, || true, step);
    }

    /// Runs `step` as a verdict on an ask, unless its counter is new and there is no room for it.
    pub(super) fn judge(&self, ask: &mut Ask, now: Micros, step: impl FnMut(&mut Counter, &mut Ask, Scene<'_>)) {
        if !self.with_counter_if(ask, now, || self.make_room(now), step) {
            self.stats.refused.fetch_add(1, Relaxed);
            ask.fits = Some(ask.is_refund() || (self.options.allow_when_full && ask.fits_beside(0)));
            let retry_at = Some(now + SECOND);
            ask.outcome =
                Outcome { used: 0, at: now, reset_at: now + SECOND, retry_at, degraded: true, found_no_room: true };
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

    /// Makes what is held match what the request pays.
    pub(super) fn settle(&self, asks: &mut [Ask], now: Micros) {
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
        if asks.iter().any(|ask| ask.outcome.degraded && !ask.outcome.found_no_room) {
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
