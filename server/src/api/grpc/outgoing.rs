//! An answer on its way out.

use bytes::{Buf, Bytes};

use super::STREAM_COST;
use crate::listener::memory::{Account, Held};

/// Counts against its connection until h2 has written it or thrown it away.
pub(super) struct Outgoing<'s> {
    bytes: Bytes,
    _held: Held<'s>,
}

impl<'s> Outgoing<'s> {
    pub fn new(bytes: Bytes, account: &'s Account) -> Self {
        Self { _held: account.hold(STREAM_COST + bytes.len()), bytes }
    }
}

impl Buf for Outgoing<'_> {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}
