//! Runs all the calls of one connection in its own task, a turn at a time.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use h2::Reason;
use h2::server::Connection;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Interval, MissedTickBehavior, interval};
use tracing::{debug, warn};

use super::outgoing::Outgoing;
use super::transport::{Transport, Valve};
use super::{Call, Server};
use crate::listener::Seat;
use crate::listener::memory::Account;

/// How often a connection that draws on the shared pool checks that it still may.
const REVIEW_INTERVAL: Duration = Duration::from_millis(100);

/// What a connection's calls and transport borrow.
pub(super) struct Shared {
    pub account: Account,
    pub valve: Valve,
    pub seat: Seat,
}

pub(super) struct Driver<'s, T> {
    pub connection: Connection<Transport<'s, T>, Outgoing<'s>>,
    /// Set whenever a call arrives.
    pub was_called: bool,
    server: &'s Server,
    shared: &'s Shared,
    /// Calls that wait for the store, for the rest of their message, or for tonic.
    waiting: FuturesUnordered<Call<'s>>,
    review: Option<Interval>,
}

impl<'s, T: AsyncRead + AsyncWrite + Unpin> Driver<'s, T> {
    pub fn new(server: &'s Server, shared: &'s Shared, connection: Connection<Transport<'s, T>, Outgoing<'s>>) -> Self {
        Self { connection, was_called: false, server, shared, waiting: FuturesUnordered::new(), review: None }
    }

    /// Ready once the connection has closed. The answers to every call that has arrived leave in one write.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.shared.valve.start_turn();
        while let Poll::Ready(Some(())) = self.waiting.poll_next_unpin(cx) {}
        if self.answer(cx).is_ready() || self.flush(cx).is_ready() {
            return Poll::Ready(());
        }
        self.review_memory(cx)
    }

    fn answer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let (account, mut was_called) = (&self.shared.account, false);
        while !account.exceeds_pool()
            && let Poll::Ready(next) = self.connection.poll_accept(cx)
        {
            let Some(Ok((request, respond))) = next else {
                next.and_then(Result::err).inspect(|error| debug!(%error, "gRPC connection failed"));
                return Poll::Ready(());
            };
            was_called = true;
            if let Some(mut call) = self.server.dispatch(request, respond, account)
                && call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()
            {
                self.waiting.push(call);
            }
        }
        if was_called {
            self.was_called = true;
            self.shared.seat.mark_used();
            // Come back after the other connections, for the calls just queued and any that the flush reads.
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let valve = &self.shared.valve;
        if !valve.has_unsent() {
            return Poll::Pending;
        }
        valve.uncork();
        let closed = self.connection.poll_closed(cx).map(drop);
        if !valve.has_unsent() {
            // Reading may have been waiting for this write.
            cx.waker().wake_by_ref();
        }
        closed
    }

    fn review_memory(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if !self.shared.account.settle() {
            warn!("closing a gRPC connection that holds too much in unfinished calls and unread answers");
            self.connection.abrupt_shutdown(Reason::ENHANCE_YOUR_CALM);
            self.shared.valve.uncork();
            // One try at saying why: this client may well not be reading.
            let _ = self.connection.poll_closed(cx);
            return Poll::Ready(());
        }
        if self.shared.account.is_borrowing() {
            let review = self.review.get_or_insert_with(|| interval(REVIEW_INTERVAL));
            review.set_missed_tick_behavior(MissedTickBehavior::Delay);
            while review.poll_tick(cx).is_ready() {}
        }
        Poll::Pending
    }
}
