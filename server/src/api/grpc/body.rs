//! Reads the one message of a unary call from its stream.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker, ready};

use h2::RecvStream;
use prost::Message;
use tonic::Status;

use super::framing::Reassembly;
use super::{READ_TIMEOUT, STREAM_COST};
use crate::listener::memory::{Account, Held};

pub(super) struct Body<'s> {
    stream: RecvStream,
    message: Reassembly,
    /// To be kept until the call ends.
    pub held: Held<'s>,
}

impl<'s> Body<'s> {
    pub fn new(stream: RecvStream, account: &'s Account) -> Self {
        Self { stream, message: Reassembly::default(), held: account.hold(0) }
    }

    pub fn read_at_once<M: Message + Default>(&mut self) -> Poll<Result<M, Status>> {
        self.poll_message(&mut Context::from_waker(Waker::noop()))
    }

    pub async fn read_rest<M: Message + Default>(mut self) -> (Result<M, Status>, Held<'s>) {
        self.held.grow(STREAM_COST);
        let rest = poll_fn(|cx| {
            let polled = self.poll_message(cx);
            if polled.is_pending() {
                self.message.detach();
                let window = self.stream.flow_control();
                // This fails only for more than was received.
                let _ = window.release_capacity(window.used_capacity());
            }
            polled
        });
        let message = tokio::time::timeout(READ_TIMEOUT, rest).await;
        (message.unwrap_or_else(|_| Err(Status::deadline_exceeded("the message did not arrive in time"))), self.held)
    }

    /// A stream that has been reset has ended too.
    fn poll_message<M: Message + Default>(&mut self, cx: &mut Context<'_>) -> Poll<Result<M, Status>> {
        while let Some(Ok(piece)) = ready!(self.stream.poll_data(cx)) {
            self.held.grow(piece.len());
            self.message.push(piece)?;
        }
        Poll::Ready(std::mem::take(&mut self.message).decode())
    }
}
