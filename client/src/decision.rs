//! The answer to a [`Hit`](crate::Hit).

use std::time::Duration;

use ration_proto::v1;

use crate::Error;

/// The retry time of a denial that comes with none.
pub(crate) const UNKNOWN_RETRY_MS: u64 = 1000;

/// Whether a hit may go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It may.
    Allowed,
    /// There is no room now.
    Denied {
        /// When the same hit will be allowed, if nobody else spends meanwhile.
        retry_after: Duration,
    },
    /// Denied, and waiting will not help: the cost is more than a whole limit, or the rules block the descriptor.
    NeverFits,
}

impl Verdict {
    fn read(wire: v1::Verdict, retry_after_ms: u64) -> Self {
        match wire {
            v1::Verdict::Allowed => Self::Allowed,
            v1::Verdict::NeverFits => Self::NeverFits,
            v1::Verdict::Denied | v1::Verdict::Unspecified => {
                Self::Denied { retry_after: Duration::from_millis(retry_after_ms) }
            }
        }
    }
}

/// A verdict, with the standing of each descriptor and what to tell the end client.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "the hit may have been denied"]
pub struct Decision {
    wire: v1::Decision,
    failure: Option<Error>,
}

impl Decision {
    pub(crate) fn read(wire: v1::Decision) -> Result<Self, Error> {
        if wire.verdict() == v1::Verdict::Unspecified {
            return Err(Error::Failed("the answer has no verdict".into()));
        }
        Ok(Self { wire, failure: None })
    }

    pub(crate) fn in_place_of(failure: Error, allowed: bool) -> Self {
        let (verdict, retry_after_ms) =
            if allowed { (v1::Verdict::Allowed, 0) } else { (v1::Verdict::Denied, UNKNOWN_RETRY_MS) };
        let wire = v1::Decision { verdict: verdict.into(), retry_after_ms, ..v1::Decision::default() };
        Self { wire, failure: Some(failure) }
    }

    /// Whether the hit may go ahead.
    #[must_use]
    pub fn is_allowed(&self) -> bool {
        self.verdict() == Verdict::Allowed
    }

    /// The verdict, for a `match`.
    pub fn verdict(&self) -> Verdict {
        Verdict::read(self.wire.verdict(), self.wire.retry_after_ms)
    }

    /// How long to wait, for a denial that waiting will help.
    pub fn retry_after(&self) -> Option<Duration> {
        match self.verdict() {
            Verdict::Denied { retry_after } => Some(retry_after),
            Verdict::Allowed | Verdict::NeverFits => None,
        }
    }

    /// The least that any descriptor has left. `None` if no limit applies, as after a typo in the domain or a key.
    pub fn remaining(&self) -> Option<u32> {
        self.statuses().filter_map(Status::remaining).min()
    }

    /// The standing of each descriptor, in order. There are none after a [`failure`](Self::failure).
    pub fn statuses(&self) -> impl ExactSizeIterator<Item = Status<'_>> {
        self.wire.statuses.iter().map(Status)
    }

    /// What went wrong, if the verdict is the client's [`OnFailure`](crate::OnFailure) choice and not the service's.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// Whether a failure policy decided: the service's store did not answer, or its memory was full.
    pub fn is_degraded(&self) -> bool {
        self.wire.degraded
    }

    /// The headers that the rules give to the HTTP response, allowed or not.
    pub fn headers(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.wire.headers.iter().map(|header| (&*header.name, &*header.value))
    }

    /// The body that the rules give to a denial. Empty if they give none.
    pub fn body(&self) -> &[u8] {
        &self.wire.body
    }

    /// The soft limits that an allowed hit has passed, each as its header and that header's value.
    pub fn soft_limits_passed(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.wire.soft_limits_passed.iter().map(|limit| (&*limit.header, &*limit.value))
    }

    /// The decision as a `ration.v1` message.
    pub fn as_proto(&self) -> &v1::Decision {
        &self.wire
    }
}

/// A descriptor's standing under the limit that denied it or, failing that, has the least left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status<'d>(&'d v1::DescriptorStatus);

impl<'d> Status<'d> {
    /// Can differ from the decision's: a shadow rule or one member of a quota group denies nothing by itself.
    pub fn verdict(self) -> Verdict {
        Verdict::read(self.0.verdict(), self.0.retry_after_ms)
    }

    /// The most that the window admits, or the bucket's capacity. `None` if no limit applies.
    pub fn limit(self) -> Option<u32> {
        self.0.limit
    }

    /// What is left after this hit. `None` if no limit applies.
    pub fn remaining(self) -> Option<u32> {
        self.0.remaining
    }

    /// When the whole limit is available again.
    pub fn reset_after(self) -> Duration {
        Duration::from_millis(self.0.reset_after_ms)
    }

    /// The length of the limit's window.
    pub fn window(self) -> Duration {
        Duration::from_secs(self.0.window_seconds.into())
    }

    /// The limit's name in the rules.
    pub fn name(self) -> Option<&'d str> {
        Some(&*self.0.name).filter(|name| !name.is_empty())
    }

    /// Whether the descriptor is serving a penalty for repeated denials.
    pub fn is_locked_out(self) -> bool {
        self.0.locked_out
    }

    /// Whether the descriptor is over a limit that shadow mode only reports.
    pub fn is_shadow(self) -> bool {
        self.0.shadow
    }
}
