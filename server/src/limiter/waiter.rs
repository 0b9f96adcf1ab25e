//! A request that waits for the store.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Ask, Limiter, Micros, is_denied};

/// Locked before a counter's shard or a lane, never after.
pub(super) type Waiter = Mutex<Waiting>;

pub(super) struct Waiting {
    pub asks: Vec<Ask>,
    /// How many lanes have yet to answer.
    pub lanes: usize,
    pub decided: bool,
    pub caller: Option<Waker>,
}

/// The caller's end of a waiting request.
pub struct Ticket(pub(super) Arc<Waiter>);

impl Ticket {
    /// The decided asks, once. To stop waiting, call [`Limiter::give_up`].
    pub fn poll(&self, cx: &mut Context<'_>) -> Poll<Vec<Ask>> {
        let mut waiting = self.0.lock();
        if waiting.decided {
            return Poll::Ready(std::mem::take(&mut waiting.asks));
        }
        waiting.caller = Some(cx.waker().clone());
        Poll::Pending
    }
}

impl Limiter {
    /// Stops waiting for the store, and decides what is left by the failure policies.
    pub fn give_up(&self, ticket: Ticket, now: Micros) -> Vec<Ask> {
        let mut waiting = ticket.0.lock();
        self.decide_alone(&mut waiting, now);
        std::mem::take(&mut waiting.asks)
    }

    /// Queues a request in the lane of each undecided ask.
    pub(super) fn enqueue(&self, waiter: &Arc<Waiter>, waiting: &mut Waiting, now: Micros) {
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
    pub(super) fn lane_answered(&self, waiter: &Arc<Waiter>, waiting: &mut Waiting, now: Micros) {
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

    pub(super) fn decide_alone(&self, waiting: &mut Waiting, now: Micros) {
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
}
