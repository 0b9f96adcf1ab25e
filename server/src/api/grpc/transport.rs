//! The socket as h2 sees it: reads are rationed and writes are gathered.
//!
//! Left alone, h2 reads for as long as a client sends, and flushes after every answer past a few
//! hundred bytes.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// After reading this much, a connection answers what it has and lets the others have a turn. It also
/// keeps a backlog of reset calls or small frames well under the counts at which h2 hangs up.
const READ_PER_TURN: usize = 64 << 10;
const LONGEST_WRITE: usize = 64 << 10;

/// How the driver steers a transport that h2 owns. Both are in one task, which makes these plain cells.
#[derive(Default)]
pub(super) struct Valve {
    read: AtomicUsize,
    /// The socket had nothing more in this turn, and will wake the task. h2 would ask again for every call.
    drained: AtomicBool,
    corked: AtomicBool,
    unsent: AtomicBool,
}

impl Valve {
    /// Allows more reading, and holds back flushes.
    pub fn start_turn(&self) {
        self.read.store(0, Relaxed);
        self.drained.store(false, Relaxed);
        self.corked.store(true, Relaxed);
    }

    pub fn uncork(&self) {
        self.corked.store(false, Relaxed);
    }

    pub fn has_unsent(&self) -> bool {
        self.unsent.load(Relaxed)
    }
}

pub(super) struct Transport<'s, T> {
    io: T,
    valve: &'s Valve,
    gathered: Vec<u8>,
    written: usize,
    /// The client is not taking what it is sent.
    is_blocked: bool,
}

impl<'s, T: AsyncWrite + Unpin> Transport<'s, T> {
    pub fn new(io: T, valve: &'s Valve) -> Self {
        Self { io, valve, gathered: Vec::new(), written: 0, is_blocked: false }
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_blocked = true;
        while self.written < self.gathered.len() {
            match ready!(Pin::new(&mut self.io).poll_write(cx, &self.gathered[self.written..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
        }
        ready!(Pin::new(&mut self.io).poll_flush(cx))?;
        self.gathered.clear();
        (self.written, self.is_blocked) = (0, false);
        self.valve.unsent.store(false, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Transport<'_, T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        // No more calls are taken until the answers are. The blocked write wakes the task.
        if self.is_blocked || self.valve.drained.load(Relaxed) {
            return Poll::Pending;
        }
        let (read, before) = (self.valve.read.load(Relaxed), buffer.filled().len());
        if read >= READ_PER_TURN {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        if Pin::new(&mut self.io).poll_read(cx, buffer)?.is_pending() {
            // Only within a turn: during the handshake, nothing would clear it.
            self.valve.drained.store(self.valve.corked.load(Relaxed), Relaxed);
            return Poll::Pending;
        }
        self.valve.read.store(read + buffer.filled().len() - before, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Transport<'_, T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.gathered.len() == LONGEST_WRITE {
            ready!(self.poll_send(cx))?;
        }
        let count = bytes.len().min(LONGEST_WRITE - self.gathered.len());
        self.gathered.extend_from_slice(&bytes[..count]);
        self.valve.unsent.store(true, Relaxed);
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.valve.corked.load(Relaxed) { Poll::Ready(Ok(())) } else { self.poll_send(cx) }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
