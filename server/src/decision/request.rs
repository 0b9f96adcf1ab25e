//! A question for the decider, whichever interface it came through.

use std::time::Duration;

use crate::entry::Entry;
use crate::limiter::{Micros, Unit};

pub const MAX_DESCRIPTORS: usize = 256;
pub const MAX_ENTRIES: usize = 64;

#[derive(Clone, Debug)]
pub struct Request {
    pub domain: String,
    pub descriptors: Vec<Descriptor>,
    /// How long the caller will wait for the answer, if it has said.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Descriptor {
    pub entries: Vec<Entry>,
    pub cost: u64,
    pub intent: Intent,
    /// Takes the place of the configured rules.
    pub limit: Option<CallerLimit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Spends the cost only if the whole request is allowed.
    Check,
    /// A hit through Envoy's API, which cannot say whether it is a check or a report. The rule and the
    /// settings decide what a denial pays; by default only a `weighted` hit does.
    Hit { weighted: bool },
    /// Asks whether the cost would fit, and spends nothing.
    Peek,
    /// Spends the cost, past the limit if need be.
    Report,
    /// Gives the cost back, unless the window that held `charged_at` has ended.
    Refund { charged_at: Option<Micros> },
}

impl Intent {
    /// Whether the caller is asking to go ahead, rather than looking, reporting or giving back.
    pub fn is_attempt(self) -> bool {
        matches!(self, Self::Check | Self::Hit { .. })
    }

    pub(super) fn can_be_denied(self) -> bool {
        self.is_attempt() || self == Self::Peek
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallerLimit {
    pub requests_per_unit: u32,
    pub unit: Unit,
    pub multiplier: u32,
}

/// Why a request was not decided. Nothing has been charged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("the domain is empty")]
    NoDomain,
    #[error("the request has no descriptors")]
    NoDescriptors,
    #[error("no configuration has been loaded yet")]
    NoRules,
    #[error("the request has {0} descriptors; the most is {MAX_DESCRIPTORS}")]
    TooManyDescriptors(usize),
    #[error("a descriptor has {0} entries; the most is {MAX_ENTRIES}")]
    TooManyEntries(usize),
    #[error("a descriptor's limit has the unit {0}; use 1 (second) to 7 (week)")]
    UnknownUnit(i32),
    #[error("a descriptor's limit has the unit_multiplier {0}; use 1 or more, for a window of at most 136 years")]
    WindowLength(u32),
}

impl Request {
    pub(super) fn check(&self) -> Result<(), RequestError> {
        let longest = self.descriptors.iter().map(|descriptor| descriptor.entries.len()).max();
        match (self.descriptors.len(), longest) {
            _ if self.domain.is_empty() => Err(RequestError::NoDomain),
            (_, None) => Err(RequestError::NoDescriptors),
            (count, _) if count > MAX_DESCRIPTORS => Err(RequestError::TooManyDescriptors(count)),
            (_, Some(count)) if count > MAX_ENTRIES => Err(RequestError::TooManyEntries(count)),
            _ => Ok(()),
        }
    }
}
