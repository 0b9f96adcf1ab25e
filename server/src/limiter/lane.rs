//! The queue for one hash tag of the store, which has one batch in flight at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::table::Id;
use super::waiter::Waiter;

/// Counters that find the queue full are picked up by the sweep.
const MAX_QUEUED_COUNTERS: usize = 1 << 16;

/// When a counter next goes to the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Visit {
    NotDue,
    /// At the next tick, so that a busy counter's reports do not grow with its call rate.
    Later,
    Now,
}

#[derive(Default)]
pub(super) struct Lane {
    queue: Mutex<Queue>,
    /// The breaker: while it is open, no call waits.
    down: AtomicBool,
    /// Goes up each time the store loses data.
    epoch: AtomicU8,
}

#[derive(Default)]
struct Queue {
    waiters: VecDeque<Arc<Waiter>>,
    now: VecDeque<Id>,
    later: Vec<Id>,
    driver: Option<Waker>,
}

impl Queue {
    fn wake(&mut self) {
        if let Some(driver) = self.driver.take() {
            driver.wake();
        }
    }
}

impl Lane {
    pub fn is_down(&self) -> bool {
        self.down.load(Relaxed)
    }

    /// Returns whether that is a change.
    pub fn set_down(&self, down: bool) -> bool {
        self.down.swap(down, Relaxed) != down
    }

    pub fn epoch(&self) -> u8 {
        self.epoch.load(Relaxed)
    }

    pub fn next_epoch(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    /// Returns false, having queued nothing, when `most` are waiting already.
    pub fn push_waiter(&self, waiter: &Arc<Waiter>, most: usize) -> bool {
        let mut queue = self.queue.lock();
        let has_room = queue.waiters.len() < most && !self.is_down();
        if has_room {
            queue.waiters.push_back(Arc::clone(waiter));
            queue.wake();
        }
        has_room
    }

    /// Returns false, having queued nothing, when the queue is full.
    pub fn push_counter(&self, id: Id, visit: Visit) -> bool {
        let mut queue = self.queue.lock();
        if queue.now.len() + queue.later.len() >= MAX_QUEUED_COUNTERS {
            return false;
        }
        if visit == Visit::Now {
            queue.now.push_back(id);
            queue.wake();
        } else {
            queue.later.push(id);
        }
        true
    }

    pub fn tick(&self) {
        let queue = &mut *self.queue.lock();
        if !queue.later.is_empty() {
            queue.now.extend(queue.later.drain(..));
            queue.wake();
        }
    }

    pub fn poll_work(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut queue = self.queue.lock();
        if queue.waiters.is_empty() && queue.now.is_empty() {
            queue.driver = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    pub fn backlog(&self) -> usize {
        let queue = self.queue.lock();
        queue.now.len() + queue.later.len()
    }

    pub fn pop_waiter(&self) -> Option<Arc<Waiter>> {
        self.queue.lock().waiters.pop_front()
    }

    pub fn pop_counter(&self) -> Option<Id> {
        self.queue.lock().now.pop_front()
    }
}
