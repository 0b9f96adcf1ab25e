//! Limits that an operator has set for single keys at run time.

use std::num::NonZeroU32;

use super::Decider;
use crate::board::OVERRIDE;
use crate::limiter::{CounterName, Micros, Window};
use crate::rules::{RuleLimit, Scaled};

/// The name of the notice that overrides one of a key's counters.
pub fn notice_name(counter: &CounterName, window: &Window) -> String {
    format!("{counter}:{window}")
}

/// A notice's value is the amount, a space, and a note that decisions do not read.
pub fn write_value(requests_per_unit: u32, note: &str) -> String {
    format!("{requests_per_unit} {note}")
}

pub fn read_value(value: &str) -> Option<(u32, &str)> {
    let (amount, note) = value.split_once(' ')?;
    Some((amount.parse().ok()?, note))
}

impl Decider {
    /// The limit that an operator has put in the place of `limit` for this counter.
    #[inline]
    pub fn overridden(&self, counter: &CounterName, limit: &RuleLimit, now: Micros) -> Option<Scaled> {
        if self.board.has_overrides(now) && limit.soft.is_none() {
            self.find_override(counter, limit, now)
        } else {
            None
        }
    }

    #[inline(never)]
    fn find_override(&self, counter: &CounterName, configured: &RuleLimit, now: Micros) -> Option<Scaled> {
        let name = notice_name(counter, &configured.base.window);
        let requests_per_unit =
            self.board.read(OVERRIDE, &name, now, |notice| Some(read_value(&notice.value)?.0))??;
        let mut limit = configured.base;
        limit.max = requests_per_unit;
        if let (Window::Bucket { tokens, .. }, Some(rate)) = (&mut limit.window, NonZeroU32::new(requests_per_unit)) {
            // The burst keeps its proportion to the rate.
            let burst = (u64::from(configured.base.max) * u64::from(rate.get())).div_ceil(tokens.get().into());
            (*tokens, limit.max) = (rate, u32::try_from(burst).unwrap_or(u32::MAX).max(1));
        }
        Some(Scaled { limit, requests_per_unit })
    }
}
