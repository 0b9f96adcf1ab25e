//! What a caller asks about.

use http::HeaderMap;
use ration_proto::{Entry, v1};

use crate::{Error, trace};

/// One thing to limit, such as a user on a route. Its entries walk down the domain's rules, in order.
///
/// A `(key, value)` pair converts into one, and so does an array or an iterator of pairs.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Descriptor(v1::Descriptor);

impl Descriptor {
    /// A descriptor with one entry.
    pub fn new(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self::from_iter([(key, value)])
    }

    /// Adds an entry, for the next level of the rules.
    pub fn entry(mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.0.entries.push(Entry::new(key, value));
        self
    }

    /// Takes the place of [`Hit::cost`] for this descriptor.
    pub fn cost(mut self, cost: u64) -> Self {
        self.0.cost = Some(cost);
        self
    }
}

impl<K: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(K, V)> for Descriptor {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter().map(|(key, value)| Entry::new(key, value)).collect();
        Self(v1::Descriptor { entries, cost: None })
    }
}

impl<K: AsRef<[u8]>, V: AsRef<[u8]>> From<(K, V)> for Descriptor {
    fn from((key, value): (K, V)) -> Self {
        Self::new(key, value)
    }
}

impl<K: AsRef<[u8]>, V: AsRef<[u8]>, const N: usize> From<[(K, V); N]> for Descriptor {
    fn from(entries: [(K, V); N]) -> Self {
        Self::from_iter(entries)
    }
}

/// A cost on one or more descriptors of a domain. It is allowed only if every descriptor has room.
///
/// ```
/// use ration_client::{Descriptor, Hit};
///
/// let visit = Hit::new("shop", ("user", "ada"));
/// let login = Hit::new("shop", [("route", "login"), ("account", "ada")]).and(("remote_address", "192.0.2.1"));
/// let prompt = Hit::new("llm", ("tokens", "acme")).cost(4000).and(Descriptor::new("calls", "acme").cost(1));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Hit {
    wire: v1::CheckRequest,
    pub(crate) trace: trace::Headers,
}

impl Hit {
    /// A cost of 1 on one descriptor.
    pub fn new(domain: impl Into<String>, descriptor: impl Into<Descriptor>) -> Self {
        Self::from(v1::CheckRequest { domain: domain.into(), descriptors: vec![descriptor.into().0], cost: None })
    }

    /// Adds a descriptor that must have room too.
    pub fn and(mut self, descriptor: impl Into<Descriptor>) -> Self {
        self.wire.descriptors.push(descriptor.into().0);
        self
    }

    /// The cost on each descriptor that has none of its own.
    pub fn cost(mut self, cost: u64) -> Self {
        self.wire.cost = Some(cost);
        self
    }

    /// Passes on the `traceparent` and `tracestate` of the request being served.
    ///
    /// With the `opentelemetry` feature, a current span takes their place.
    pub fn trace_context(mut self, headers: &HeaderMap) -> Self {
        self.trace = trace::forwarded(headers);
        self
    }

    /// The message, unless it has a fault that Envoy's API would report as if it were an outage.
    pub(crate) fn message(&self) -> Result<&v1::CheckRequest, Error> {
        match &self.wire {
            wire if wire.domain.is_empty() => Err(Error::Invalid("the domain is empty".into())),
            wire if wire.descriptors.is_empty() => Err(Error::Invalid("the request has no descriptors".into())),
            wire => Ok(wire),
        }
    }
}

impl From<v1::CheckRequest> for Hit {
    fn from(wire: v1::CheckRequest) -> Self {
        Self { wire, trace: trace::Headers::new() }
    }
}
