//! Bounds what clients can make the server hold: messages on their way in, and answers not yet taken.
//!
//! Each connection has an allowance, which covers ordinary use without touching anything shared. What
//! it holds beyond that comes from one pool. When the pool is overdrawn, the connections with more than
//! an equal share must go, so a client that hoards cannot get a modest one refused.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const ALLOWANCE: usize = 128 << 10;
const POOL_BYTES: usize = 64 << 20;

static POOL: Pool = Pool::new();

struct Pool {
    drawn: AtomicUsize,
    borrowers: AtomicUsize,
}

impl Pool {
    const fn new() -> Self {
        Self { drawn: AtomicUsize::new(0), borrowers: AtomicUsize::new(0) }
    }
}

/// One connection's bytes. Only its own task touches them, so plain loads and stores are enough.
pub struct Account {
    pool: &'static Pool,
    held: AtomicUsize,
    borrowed: AtomicUsize,
}

impl Default for Account {
    fn default() -> Self {
        Self::at(&POOL)
    }
}

impl Account {
    fn at(pool: &'static Pool) -> Self {
        Self { pool, held: AtomicUsize::new(0), borrowed: AtomicUsize::new(0) }
    }

    pub fn hold(&self, bytes: usize) -> Held<'_> {
        self.add(bytes);
        Held { account: self, bytes }
    }

    /// Holds bytes for as long as the account lasts.
    pub fn add(&self, bytes: usize) {
        self.held.store(self.held.load(Relaxed) + bytes, Relaxed);
    }

    /// Whether it holds more than it could have even with the pool to itself.
    pub fn exceeds_pool(&self) -> bool {
        self.held.load(Relaxed) > ALLOWANCE + POOL_BYTES
    }

    pub fn is_borrowing(&self) -> bool {
        self.borrowed.load(Relaxed) > 0
    }

    /// Tells the pool what is held now. False if that is more than this connection may keep.
    pub fn settle(&self) -> bool {
        let borrowed = self.held.load(Relaxed).saturating_sub(ALLOWANCE);
        self.borrow(borrowed);
        borrowed == 0
            || self.pool.drawn.load(Relaxed) <= POOL_BYTES
            || borrowed <= POOL_BYTES / self.pool.borrowers.load(Relaxed).max(1)
    }

    fn borrow(&self, bytes: usize) {
        let before = self.borrowed.load(Relaxed);
        if bytes != before {
            self.borrowed.store(bytes, Relaxed);
            self.pool.drawn.fetch_add(bytes.wrapping_sub(before), Relaxed);
            self.pool.borrowers.fetch_add(usize::from(bytes > 0).wrapping_sub(usize::from(before > 0)), Relaxed);
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.borrow(0);
    }
}

/// Bytes that count against an account until this is dropped.
pub struct Held<'a> {
    account: &'a Account,
    bytes: usize,
}

impl Held<'_> {
    pub fn grow(&mut self, bytes: usize) {
        self.account.add(bytes);
        self.bytes += bytes;
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.account.held.store(self.account.held.load(Relaxed) - self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overdrawn_pool_sheds_the_hoarder_and_ends_up_empty() {
        static POOL: Pool = Pool::new();
        let [hoarder, modest] = [(); 2].map(|()| Account::at(&POOL));
        hoarder.add(POOL_BYTES);
        assert!(hoarder.settle());

        let message = modest.hold(4 << 20);
        assert!(modest.settle() && !hoarder.settle());

        drop(message);
        assert!(modest.settle() && !modest.is_borrowing() && hoarder.settle());
        drop(hoarder);
        assert_eq!((POOL.drawn.load(Relaxed), POOL.borrowers.load(Relaxed)), (0, 0));
    }
}
