//! What a node of the config says, once checked.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use ipnet::IpNet;
use serde_json::{Map, Value};

use super::Response;
use super::address::Grouping;
use super::scale::Scale;
use crate::entry::Entry;
use crate::limiter::{Limit, OnStoreFailure, Unit, Window};

/// A node of a domain's tree. One with no limits exempts what it matches.
#[derive(Debug)]
pub struct Rule {
    /// Its position in [`Domain::rules`](super::Domain::rules).
    pub index: u32,
    pub key: Arc<str>,
    pub selector: Selector,
    pub limits: Vec<RuleLimit>,
    pub unlimited: bool,
    /// The names that any of its limits replaces.
    pub replaces: Vec<String>,
    pub shadow: bool,
    pub quota: bool,
    /// It only leads to other nodes, so a descriptor that ends here has matched no rule.
    pub is_branch: bool,
    pub metadata: Option<Map<String, Value>>,
    pub penalty: Option<Penalty>,
    /// Its own, merged over the domain's.
    pub response: Option<Arc<Response>>,
    pub detailed_metric: bool,
    pub value_to_metric: bool,
    pub file: Arc<str>,
    pub line: u32,
    pub(super) parent: Option<u32>,
    /// Every value that fits has the same counters.
    pub(super) shared: bool,
    pub(super) grouping: Grouping,
}

impl Rule {
    /// Whether it has a limit or is `unlimited`.
    pub fn has_rate_limit(&self) -> bool {
        self.unlimited || !self.limits.is_empty()
    }
}

/// Which values of its key a node takes, as the config wrote them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    Any,
    /// An exact value, or a pattern if it has a `*`.
    Value(Box<str>),
    Regex(Box<str>),
    Cidr(Box<[IpNet]>),
}

impl Selector {
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Value(text) | Self::Regex(text) => text,
            Self::Any | Self::Cidr(_) => "",
        }
    }
}

/// Short enough for a label: a list of ranges goes by its first.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cidr(ranges) => ranges.first().map_or(Ok(()), |first| write!(f, "{first}")),
            _ => f.write_str(self.text()),
        }
    }
}

#[derive(Debug)]
pub struct RuleLimit {
    /// Empty if it has none.
    pub name: String,
    pub unit: Unit,
    pub multiplier: u32,
    /// Before scaling.
    pub requests_per_unit: u32,
    /// The limit applies only while this mode is on.
    pub mode: Option<String>,
    /// A soft limit never denies. Once it is passed, the upstream gets a header of this name.
    pub soft: Option<String>,
    pub charge_denied: Option<bool>,
    /// Before scaling.
    pub base: Limit,
    pub(super) scales: Box<[Scale]>,
}

/// A limit as it stands for one descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaled {
    pub limit: Limit,
    pub requests_per_unit: u32,
}

impl RuleLimit {
    #[inline]
    pub fn limit_for(&self, entries: &[Entry]) -> Scaled {
        if self.scales.is_empty() {
            return Scaled { limit: self.base, requests_per_unit: self.requests_per_unit };
        }
        self.scaled_for(entries)
    }

    /// The keys of the entries that scale it.
    pub fn scaled_by(&self) -> impl Iterator<Item = &str> {
        self.scales.iter().map(|scale| &*scale.key)
    }

    fn scaled_for(&self, entries: &[Entry]) -> Scaled {
        let scale = |amount| self.scales.iter().fold(amount, |amount, scale| scale.apply(amount, entries));
        let requests_per_unit = scale(self.requests_per_unit);
        let mut limit = Limit { max: requests_per_unit, ..self.base };
        if let Window::Bucket { tokens, .. } = &mut limit.window {
            *tokens = NonZeroU32::new(requests_per_unit).unwrap_or(NonZeroU32::MIN);
            limit.max = scale(self.base.max);
        }
        if let OnStoreFailure::Local(local) = &mut limit.on_store_failure {
            *local = scale(*local);
        }
        Scaled { limit, requests_per_unit }
    }
}

/// A lockout after repeated denials. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Penalty {
    /// At least 1.
    pub denials: u32,
    pub within: NonZeroU32,
    pub lockout: NonZeroU32,
    /// Multiplies each further lockout; 1 for no escalation.
    pub factor: u32,
    pub max_lockout: NonZeroU32,
    pub forget_after: NonZeroU32,
}
