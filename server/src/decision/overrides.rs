//! Limits that an operator has set for single keys at run time.

use std::num::NonZeroU32;

use super::Decider;
use crate::limiter::{CounterName, Micros, Window};
use crate::rules::{RuleLimit, Scaled};

impl Decider {
    /// The limit that an operator has put in the place of `configured` for this counter.
    #[inline]
    pub fn overridden(&self, counter: &CounterName, configured: &RuleLimit, now: Micros) -> Option<Scaled> {
        let amount = self.board.override_of(counter, &configured.base.window, now)?;
        configured.soft.is_none().then(|| with_amount(configured, amount))
    }
}

fn with_amount(configured: &RuleLimit, requests_per_unit: u32) -> Scaled {
    let mut limit = configured.base;
    limit.max = requests_per_unit;
    if let (Window::Bucket { tokens, .. }, Some(rate)) = (&mut limit.window, NonZeroU32::new(requests_per_unit)) {
        // The burst keeps its proportion to the rate.
        let burst = (u64::from(configured.base.max) * u64::from(rate.get())).div_ceil(tokens.get().into());
        (*tokens, limit.max) = (rate, u32::try_from(burst).unwrap_or(u32::MAX).max(1));
    }
    Scaled { limit, requests_per_unit }
}
