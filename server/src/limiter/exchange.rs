//! The limiter's side of the store: it says what to send, and is told what happened.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use super::ask::{Ask, Charge, Role, is_denied};
use super::batch::{Batch, Reply, Stored, Take, TakeMode, Taken};
use super::counter::{Counter, Scene};
use super::table::{ById, Id};
use super::{Limiter, MAX_COUNT, Micros};

/// A batch is closed at about this many counters or takes, so that none holds the store for long.
pub(super) const MAX_COUNTERS: usize = 256;
/// Reports and renewals keep this much of a batch when waiting calls could fill it.
const BACKGROUND_COUNTERS: usize = 64;

#[derive(Default)]
struct Builder {
    batch: Batch,
    indexes: HashMap<Id, usize, ById>,
    leases: Vec<Take>,
    /// False once the replica is closing.
    leasing: bool,
}

impl Builder {
    /// Puts a counter in the batch, once, with a lease if it wants one. Returns its index.
    fn include(&mut self, counter: &mut Counter, scene: Scene<'_>) -> usize {
        *self.indexes.entry(scene.id).or_insert_with(|| {
            let index = self.batch.counters.len();
            self.batch.counters.push(counter.depart(&mut self.batch.names, scene));
            self.leases.extend(counter.renewal(scene).filter(|_| self.leasing).map(|(amount, ceiling)| Take {
                counter: index,
                amount,
                ceiling,
                mode: TakeMode::IfFits,
                required: false,
                ends_group: true,
                wanted_by: None,
            }));
            index
        })
    }
}

impl Limiter {
    /// Ready when [`Self::next_batch`] has something to look at.
    pub fn poll_work(&self, lane: usize, cx: &mut Context<'_>) -> Poll<()> {
        self.lanes[lane].poll_work(cx)
    }

    /// Lets the reports that were put off go out. Call it every few tens of milliseconds.
    pub fn tick(&self) {
        self.lanes.iter().for_each(|lane| lane.tick());
    }

    /// How many counters are queued for the lanes that are up.
    pub fn backlog(&self) -> usize {
        self.lanes.iter().filter(|lane| !lane.is_down()).map(|lane| lane.backlog()).sum()
    }

    /// Gathers a lane's queued work, which may come to nothing. The batch must be handed back, to
    /// [`Self::handle_reply`] or [`Self::handle_loss`], before the next is asked for.
    pub fn next_batch(&self, lane: usize, now: Micros) -> Batch {
        let mut builder = Builder { leasing: !self.closing.load(Relaxed), ..Builder::default() };
        while builder.batch.takes.len() < MAX_COUNTERS
            && let Some(waiter) = self.lanes[lane].pop_waiter()
        {
            let mut waiting = waiter.lock();
            if waiting.decided {
                continue;
            }
            if self.add_takes(&mut builder, &mut waiting.asks, lane, now) {
                builder.batch.waiters.push(Arc::clone(&waiter));
            } else {
                self.lane_answered(&waiter, &mut waiting, now);
            }
        }
        let most =
            if builder.batch.waiters.is_empty() { MAX_COUNTERS } else { builder.indexes.len() + BACKGROUND_COUNTERS };
        while builder.indexes.len() < most
            && let Some(id) = self.lanes[lane].pop_counter()
        {
            let scene = self.scene(id, lane, now);
            self.table.update(id, |counter| {
                if counter.is_in_flight() {
                    counter.requeue(scene);
                } else if counter.is_due() {
                    counter.age(scene);
                    builder.include(counter, scene);
                }
            });
        }
        // Last, so that a lease never takes what a waiting call could have had.
        builder.batch.takes.append(&mut builder.leases);
        builder.batch
    }

    /// Adds one group of takes, for a request's undecided asks in this lane. False if it needs none.
    fn add_takes(&self, builder: &mut Builder, asks: &mut [Ask], lane: usize, now: Micros) -> bool {
        let doomed = is_denied(asks);
        let first = builder.batch.takes.len();
        for (index, ask) in asks.iter_mut().enumerate().filter(|(_, ask)| ask.lane == lane && ask.fits.is_none()) {
            let mode = match ask.charge {
                Charge::Always if ask.spends() => TakeMode::Always,
                _ if ask.spends() && !doomed => TakeMode::IfFits,
                _ => TakeMode::Probe,
            };
            self.with_counter(ask, now, |counter, ask, scene| {
                if mode != TakeMode::Probe && counter.serve_from_credit(ask, scene) {
                    return;
                }
                let (amount, ceiling) = if ask.is_refund() { (0, MAX_COUNT) } else { (ask.cost, ask.max()) };
                let counter = builder.include(counter, scene);
                let (required, wanted_by) = (ask.role == Role::Required, Some((builder.batch.waiters.len(), index)));
                builder.batch.takes.push(Take {
                    counter,
                    amount,
                    ceiling,
                    mode,
                    required,
                    ends_group: false,
                    wanted_by,
                });
            });
        }
        builder.batch.takes[first..].last_mut().map(|last| last.ends_group = true).is_some()
    }

    /// Takes in the store's answer to a batch, and decides the calls that waited for it.
    pub fn handle_reply(&self, lane: usize, batch: Batch, reply: &Reply, now: Micros) {
        let mut leases = vec![0; batch.counters.len()];
        for (take, taken) in batch.takes.iter().zip(&reply.takes).filter(|(take, _)| take.wanted_by.is_none()) {
            leases[take.counter] = taken.granted;
        }
        // A view and its lease arrive together, or a call between them would count the lease as used.
        for ((op, stored), &lease) in batch.counters.iter().zip(&reply.counters).zip(&leases) {
            let scene = self.scene(op.id, lane, now);
            self.table.update(op.id, |counter| {
                counter.age(scene);
                counter.arrive(op, stored, scene);
                if counter.accept(lease, stored, scene).is_some() {
                    counter.add_credit(lease);
                }
            });
        }
        for (take, taken) in batch.takes.iter().zip(&reply.takes) {
            let Some((waiter, index)) = take.wanted_by else { break };
            let (waiter, stored) = (&batch.waiters[waiter], &reply.counters[take.counter]);
            let mut waiting = waiter.lock();
            if waiting.decided {
                self.return_grant(self.scene(batch.counters[take.counter].id, lane, now), stored, taken);
                continue;
            }
            let later = stored.tally.total().saturating_sub(leases[take.counter] + taken.total);
            self.with_counter(&mut waiting.asks[index], now, |counter, ask, scene| {
                ask.hold = counter.accept(taken.granted, stored, scene);
                // A grant whose slot has ended leaves the ask undecided, to queue again.
                if ask.hold.is_some() || taken.granted == 0 {
                    ask.fits = Some(taken.fits);
                    counter.describe(ask, later, now);
                }
            });
            if take.ends_group {
                self.lane_answered(waiter, &mut waiting, now);
            }
        }
    }

    /// Gives back a grant that came too late for its call.
    fn return_grant(&self, scene: Scene<'_>, stored: &Stored, taken: &Taken) {
        self.table.update(scene.id, |counter| {
            if let Some(hold) = counter.accept(taken.granted, stored, scene) {
                counter.release(hold, scene);
            }
        });
    }

    /// Opens a lane's breaker: calls stop waiting for it, those in `in_flight` too.
    /// The batch may still be applied, so send the same one again until it is answered.
    pub fn handle_failure(&self, lane: usize, in_flight: &Batch, now: Micros) {
        self.lanes[lane].set_down(true);
        let queued = std::iter::from_fn(|| self.lanes[lane].pop_waiter());
        for waiter in in_flight.waiters.iter().cloned().chain(queued) {
            self.decide_alone(&mut waiter.lock(), now);
        }
    }

    /// Closes a lane's breaker, and has the debt that built up meanwhile sent.
    pub fn handle_recovery(&self, lane: usize) {
        if self.lanes[lane].set_down(false) {
            self.hurry_sweep();
        }
    }

    /// The store has lost data and did not apply `batch`. From now on, each of the lane's counters
    /// restores what it knows before it takes anything more.
    pub fn handle_loss(&self, lane: usize, batch: Batch, now: Micros) {
        self.lanes[lane].next_epoch();
        for op in &batch.counters {
            self.table.update(op.id, |counter| counter.turn_back(op));
        }
        for waiter in &batch.waiters {
            self.lane_answered(waiter, &mut waiter.lock(), now);
        }
        self.hurry_sweep();
    }
}
