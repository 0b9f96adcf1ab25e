//! A request that waits for the store.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::Ask;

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
    /// The decided asks, once. To stop waiting, call [`Limiter::give_up`](super::Limiter::give_up).
    pub fn poll(&self, cx: &mut Context<'_>) -> Poll<Vec<Ask>> {
        let mut waiting = self.0.lock();
        if waiting.decided {
            return Poll::Ready(std::mem::take(&mut waiting.asks));
        }
        waiting.caller = Some(cx.waker().clone());
        Poll::Pending
    }
}
