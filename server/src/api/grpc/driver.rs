//! Runs all the calls of one connection in its own task, a turn at a time.
//!
//! Calls that arrive together go through each stage together: all are read, then all are decided, then all
//! are answered. One call's whole path is more code than a core keeps decoded, and one stage's is not.

use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use h2::Reason;
use h2::server::Connection;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Interval, MissedTickBehavior, interval};
use tracing::{debug, warn};

use super::outgoing::Outgoing;
use super::reply::Reply;
use super::transport::{Transport, Valve};
use super::{Call, Server};
use crate::listener::Seat;
use crate::listener::memory::Account;

/// How often a connection that draws on the shared pool checks that it still may.
const REVIEW_INTERVAL: Duration = Duration::from_millis(100);
/// The most calls that take a stage together.
const GROUP: usize = 64;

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
    arrived: Vec<Call<'s>>,
    replies: Vec<Reply<'s>>,
    /// Calls that wait for the store, for the rest of their message, for tonic, or for room for their answer.
    waiting: FuturesUnordered<Call<'s>>,
    review: Option<Interval>,
}

impl<'s, T: AsyncRead + AsyncWrite + Unpin> Driver<'s, T> {
    pub fn new(server: &'s Server, shared: &'s Shared, connection: Connection<Transport<'s, T>, Outgoing<'s>>) -> Self {
        let (arrived, replies, waiting) = Default::default();
        Self { connection, was_called: false, server, shared, arrived, replies, waiting, review: None }
    }

    /// Ready once the connection has closed. The answers to every call that has arrived leave in one write.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.shared.valve.start_turn();
        while !self.shared.account.exceeds_pool()
            && let Poll::Ready(Some(reply)) = self.waiting.poll_next_unpin(cx)
        {
            self.replies.extend(reply);
        }
        self.send_replies();
        if self.answer(cx).is_ready() || self.flush(cx).is_ready() {
            return Poll::Ready(());
        }
        self.review_memory(cx)
    }

    /// Ends on a look for more calls, which is also when h2 writes out the replies.
    fn answer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.shared.account.exceeds_pool() {
            let closed = self.accept(cx);
            if self.arrived.is_empty() {
                return closed;
            }
            self.decide();
            self.send_replies();
            if closed.is_ready() {
                return closed;
            }
        }
        Poll::Pending
    }

    fn accept(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut started = None;
        while self.arrived.len() < GROUP
            && let Poll::Ready(next) = self.connection.poll_accept(cx)
        {
            let Some(Ok((request, respond))) = next else {
                next.and_then(Result::err).inspect(|error| debug!(%error, "gRPC connection failed"));
                return Poll::Ready(());
            };
            let started = *started.get_or_insert_with(Instant::now);
            self.arrived.extend(self.server.dispatch(request, respond, &self.shared.account, started));
        }
        if started.is_some() {
            self.was_called = true;
            self.shared.seat.mark_used();
            // Come back after the other connections, for the calls that wait and any that the flush reads.
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn decide(&mut self) {
        for mut call in self.arrived.drain(..) {
            // A small call can have a huge answer.
            if !self.shared.account.exceeds_pool()
                && let Poll::Ready(reply) = call.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                self.replies.extend(reply);
            } else {
                self.waiting.push(call);
            }
        }
    }

    fn send_replies(&mut self) {
        if !self.replies.is_empty() {
            let now = Instant::now();
            self.replies.drain(..).for_each(|reply| reply.send(now));
        }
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
