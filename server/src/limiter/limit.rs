//! A limit, and how far it may bend when the store is far away or down.

use std::num::NonZeroU32;
use std::str::FromStr;

use super::{Refill, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The most a window admits, or a bucket's capacity.
    pub max: u32,
    pub window: Window,
    pub overshoot: Overshoot,
    pub on_store_failure: OnStoreFailure,
}

impl Limit {
    /// An exact limit that shares out what is left when the store fails.
    pub fn new(max: u32, window: Window) -> Self {
        Self { max, window, overshoot: Overshoot::default(), on_store_failure: OnStoreFailure::default() }
    }

    /// A count that is forgotten whole, `seconds` after its first hit.
    pub fn within(max: u32, seconds: NonZeroU32) -> Self {
        Self::new(max, Window::Bucket { seconds, tokens: NonZeroU32::MAX, refill: Refill::Interval })
    }
}

/// How far past a limit the fleet may go, so that calls need not wait for the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overshoot {
    /// Millionths of the limit.
    Margin(u32),
    /// Plain write-behind: no call ever waits.
    Unbounded,
}

impl Default for Overshoot {
    fn default() -> Self {
        Self::Margin(0)
    }
}

impl Overshoot {
    /// The debt that one of `replicas` may run up against a limit of `max`.
    pub(super) fn allowance(self, max: u32, replicas: u32) -> u64 {
        match self {
            Self::Margin(millionths) => u64::from(max) * u64::from(millionths) / (1_000_000 * u64::from(replicas)),
            Self::Unbounded => u64::MAX,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an overshoot; use `0`, a percentage up to `100%` such as `5%`, or `unbounded`")]
pub struct InvalidOvershoot(String);

impl FromStr for Overshoot {
    type Err = InvalidOvershoot;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let word = text.trim();
        match word.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok()) {
            Some(percent @ 0.0..=100.0) => Ok(Self::Margin((percent * 10_000.0).round() as u32)),
            _ if word == "0" => Ok(Self::default()),
            _ if word.eq_ignore_ascii_case("unbounded") => Ok(Self::Unbounded),
            _ => Err(InvalidOvershoot(text.to_owned())),
        }
    }
}

/// What a replica does with a call that needs the store when the store does not answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnStoreFailure {
    /// Admit this replica's share of what was left.
    #[default]
    Share,
    /// Admit everything, unless the store had already reported the counter full.
    Allow,
    Deny,
    /// Admit at most this many per window on each replica.
    Local(u32),
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a failure policy; use `share`, `allow`, `deny`, or a number for a limit on each replica")]
pub struct InvalidFailurePolicy(String);

impl FromStr for OnStoreFailure {
    type Err = InvalidFailurePolicy;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "share" => Ok(Self::Share),
            "allow" => Ok(Self::Allow),
            "deny" => Ok(Self::Deny),
            number => number.parse().map(Self::Local).map_err(|_| InvalidFailurePolicy(text.to_owned())),
        }
    }
}
