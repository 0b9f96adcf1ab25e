//! Bounds the store's work on behalf of calls that a replica could answer by itself.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Micros, SECOND};

const REFRESHES_PER_SECOND: u64 = 2000;

#[derive(Clone, Copy)]
pub(super) enum Need {
    /// A denial may no longer be true.
    Verdict,
    /// Only the figures in an answer are old. These may use half the budget.
    Figures,
}

/// Holds one second's worth of refreshes.
#[derive(Debug, Default)]
pub(super) struct RefreshBudget {
    full_at: AtomicU64,
}

impl RefreshBudget {
    pub fn allows(&self, need: Need, now: Micros) -> bool {
        self.spent(now) < if let Need::Verdict = need { SECOND } else { SECOND / 2 }
    }

    /// Threads that race here may share one refresh's cost, which is close enough.
    pub fn take(&self, need: Need, now: Micros) -> bool {
        let allowed = self.allows(need, now);
        if allowed {
            self.full_at.store(now + self.spent(now) + SECOND / REFRESHES_PER_SECOND, Relaxed);
        }
        allowed
    }

    fn spent(&self, now: Micros) -> Micros {
        // More than can be spent means that the clock stepped back.
        Some(self.full_at.load(Relaxed).saturating_sub(now)).filter(|&spent| spent < 2 * SECOND).unwrap_or(0)
    }
}
