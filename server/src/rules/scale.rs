//! Adaptive limits: a limit scaled by other entries of its descriptor.

use std::cell::LazyCell;
use std::ops::{Bound, RangeBounds};

use crate::entry::Entry;

pub const MILLION: u64 = 1_000_000;

#[derive(Clone, Debug)]
pub struct Scale {
    pub key: Box<str>,
    pub cases: Box<[Case]>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub condition: Condition,
    pub millionths: u64,
    pub floor: u32,
}

#[derive(Clone, Debug)]
pub enum Condition {
    Equals(Box<str>),
    Within(Bound<f64>, Bound<f64>),
}

impl Scale {
    /// Of repeated entries the strictest counts, so adding one gains nothing.
    pub fn apply(&self, amount: u32, entries: &[Entry]) -> u32 {
        let readings = entries.iter().filter(|entry| entry.key == self.key.as_bytes());
        let outcomes = readings.map(|entry| self.for_value(amount, &entry.value));
        // `None`, an unreadable entry, sorts first.
        outcomes.min().flatten().unwrap_or_else(|| self.strictest(amount))
    }

    fn strictest(&self, amount: u32) -> u32 {
        self.cases.iter().map(|case| case.apply(amount)).fold(amount, u32::min)
    }

    /// `None` if the value cannot be read.
    fn for_value(&self, amount: u32, value: &[u8]) -> Option<u32> {
        let text = str::from_utf8(value).ok()?.trim();
        let mut readable = !text.is_empty();
        let number = LazyCell::new(|| self.number(text));
        for case in &self.cases {
            let fits = match &case.condition {
                Condition::Equals(wanted) => **wanted == *text,
                Condition::Within(low, high) => {
                    readable &= number.is_some();
                    number.is_some_and(|number| (*low, *high).contains(&number))
                }
            };
            if fits {
                return Some(case.apply(amount));
            }
        }
        readable.then_some(amount)
    }

    /// A negative number is usually a proxy's "unknown", so it is read only where a case asks for one.
    fn number(&self, text: &str) -> Option<f64> {
        let takes_negatives = || self.cases.iter().any(|case| case.condition.names_negatives());
        text.parse().ok().filter(|&number: &f64| number.is_finite() && (number >= 0.0 || takes_negatives()))
    }
}

impl Condition {
    fn names_negatives(&self) -> bool {
        match *self {
            Self::Within(Bound::Included(low) | Bound::Excluded(low), _) => low < 0.0,
            Self::Within(_, Bound::Included(high) | Bound::Excluded(high)) => high <= 0.0,
            _ => false,
        }
    }
}

impl Case {
    /// The floor stops a fall, and never lifts an amount that was already under it.
    fn apply(&self, amount: u32) -> u32 {
        let scaled = u64::from(amount).saturating_mul(self.millionths) / MILLION;
        u32::try_from(scaled).unwrap_or(u32::MAX).max(self.floor.min(amount))
    }
}
