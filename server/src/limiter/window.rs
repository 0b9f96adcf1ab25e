//! How a counter forgets: the algorithms, as shapes of time.

use std::fmt;
use std::num::NonZeroU32;

use super::Calendar;

/// Microseconds: a time since the Unix epoch by the store's clock, or a span.
pub type Micros = u64;

pub const SECOND: Micros = 1_000_000;

/// A sliding window is this many slots long, and sums one more so that it never undercounts.
pub(super) const SLOTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    pub const ALL: [Self; 7] = [Self::Second, Self::Minute, Self::Hour, Self::Day, Self::Week, Self::Month, Self::Year];

    /// The length outside a calendar, where a month is 30 days and a year 365.
    pub const fn seconds(self) -> u32 {
        match self {
            Self::Second => 1,
            Self::Minute => 60,
            Self::Hour => 3600,
            Self::Day => 86_400,
            Self::Week => 7 * 86_400,
            Self::Month => 30 * 86_400,
            Self::Year => 365 * 86_400,
        }
    }

    /// The seconds in `multiplier` units, unless that is zero or over 136 years.
    pub fn times(self, multiplier: u32) -> Option<NonZeroU32> {
        self.seconds().checked_mul(multiplier).and_then(NonZeroU32::new)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Second => "second",
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Year => "year",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refill {
    /// One token at a time, spread over the period.
    Greedy,
    /// All of a period's tokens at its end. Periods run from when the bucket was last full.
    Interval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// Starts at multiples of its length from the Unix epoch.
    Fixed {
        seconds: NonZeroU32,
    },
    /// A fixed window that follows a time zone's calendar.
    Calendar(&'static Calendar),
    Sliding {
        seconds: NonZeroU32,
    },
    /// Gains `tokens` every `seconds`.
    Bucket {
        seconds: NonZeroU32,
        tokens: NonZeroU32,
        refill: Refill,
    },
}

impl Window {
    /// Reads what `Display` writes, but for a calendar. A bucket's rate is not there, and is taken to be the slowest.
    pub fn from_key(text: &str) -> Option<Self> {
        let (algorithm, seconds) = text.split_at_checked(1)?;
        let seconds = seconds.parse().ok()?;
        match algorithm {
            "f" => Some(Self::Fixed { seconds }),
            "s" => Some(Self::Sliding { seconds }),
            "b" => Some(Self::Bucket { seconds, tokens: NonZeroU32::MIN, refill: Refill::Greedy }),
            _ => None,
        }
    }

    /// The nominal length, or a bucket's period.
    pub fn seconds(&self) -> u32 {
        match *self {
            Self::Fixed { seconds } | Self::Sliding { seconds } | Self::Bucket { seconds, .. } => seconds.get(),
            Self::Calendar(calendar) => calendar.nominal_seconds(),
        }
    }

    /// Whether one descriptor under both windows has a single counter. A bucket's rate is no part of
    /// its identity, so a changed rate continues the same count.
    pub fn shares_counter_with(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    /// Tells apart the counters of one descriptor, within this process.
    pub(super) fn identity(&self) -> u64 {
        let (kind, detail) = match *self {
            Self::Fixed { seconds } => (0, seconds.get()),
            Self::Calendar(calendar) => (1, calendar.index()),
            Self::Sliding { seconds } => (2, seconds.get()),
            Self::Bucket { seconds, .. } => (3, seconds.get()),
        };
        u64::from(detail) << 2 | kind
    }

    pub(super) fn length(&self) -> Micros {
        Micros::from(self.seconds()) * SECOND
    }

    /// The start and end of the slot that hits at `now` count in. A bucket has one endless slot.
    pub fn slot(&self, now: Micros) -> (Micros, Micros) {
        let length = match self {
            Self::Fixed { .. } => self.length(),
            Self::Sliding { .. } => self.length() / SLOTS as u64,
            Self::Calendar(calendar) => return calendar.period(now),
            Self::Bucket { .. } => return (0, Micros::MAX),
        };
        let start = now - now % length;
        (start, start + length)
    }
}

/// The window's part of a stored key. Changing it changes the storage format.
impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed { seconds } => write!(f, "f{seconds}"),
            Self::Calendar(calendar) => write!(f, "c{calendar}"),
            Self::Sliding { seconds } => write!(f, "s{seconds}"),
            Self::Bucket { seconds, .. } => write!(f, "b{seconds}"),
        }
    }
}
