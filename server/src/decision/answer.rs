//! What the decider says about a request and each of its descriptors.

use super::Request;
use crate::limiter::{Micros, SECOND, Unit};
use crate::rules::{Domain, Facts, Response, Rule};

#[derive(Debug)]
pub struct Decision<'r> {
    pub allowed: bool,
    /// The request was over a limit, and only global shadow mode allowed it.
    pub shadowed: bool,
    /// None if no such domain is configured.
    pub domain: Option<&'r Domain>,
    /// One for each descriptor, in order.
    pub statuses: Vec<Status<'r>>,
    /// When the decision was made.
    pub at: Micros,
}

#[derive(Debug)]
pub struct Status<'r> {
    pub verdict: Verdict,
    /// The node that matched, which may have no limit.
    pub rule: Option<&'r Rule>,
    /// The limit that denied or, failing that, has the least left.
    pub binding: Option<Binding<'r>>,
    /// Being over denies the request only if every such descriptor is.
    pub in_quota_group: bool,
    /// For each soft limit that is passed, the header that the upstream gets, and the limit's name.
    pub soft_limits_passed: Vec<(&'r str, &'r str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Within,
    Over,
    /// Over, under a rule that only reports.
    OverInShadow,
}

#[derive(Clone, Copy, Debug)]
pub struct Binding<'r> {
    pub label: Label<'r>,
    /// The most that the window admits, or the bucket's capacity.
    pub max: u32,
    /// The count after the decision.
    pub used: u64,
    /// Whether that count includes this descriptor's cost.
    pub charged: bool,
    pub remaining: u32,
    /// When the whole limit is available again.
    pub reset_at: Micros,
    /// When all of the descriptor's limits will have room for the same cost. None if one never will.
    pub retry_at: Option<Micros>,
    pub locked_out: bool,
    /// A failure policy decided, not the count.
    pub degraded: bool,
    /// That was for want of memory, not because the store did not answer.
    pub found_no_room: bool,
}

/// A limit in the config's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label<'r> {
    pub name: &'r str,
    pub requests_per_unit: u32,
    pub unit: Unit,
    pub multiplier: u32,
}

/// What the rules say that an HTTP client should be shown.
#[derive(Debug, Default)]
pub struct Presentation {
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
}

impl Binding<'_> {
    /// The time in which `max` is allowed: a window's length, or how long an empty bucket takes to fill.
    fn window_seconds(&self) -> u32 {
        let Label { requests_per_unit, unit, multiplier, .. } = self.label;
        let period = u64::from(unit.seconds()) * u64::from(multiplier);
        let seconds = (period * u64::from(self.max.max(1))).div_ceil(requests_per_unit.max(1).into());
        seconds.try_into().unwrap_or(u32::MAX)
    }
}

impl<'r> Status<'r> {
    pub fn is_unlimited(&self) -> bool {
        self.rule.is_some_and(|rule| rule.unlimited)
    }

    /// When a retry can succeed if the descriptor is over, and otherwise when its limit is whole again.
    pub fn resets_at(&self) -> Option<Micros> {
        let binding = self.binding.as_ref()?;
        Some(binding.retry_at.filter(|_| self.verdict != Verdict::Within).unwrap_or(binding.reset_at))
    }

    fn retry_at(&self) -> Option<Micros> {
        self.binding.as_ref().map_or((self.verdict == Verdict::Within).then_some(0), |binding| binding.retry_at)
    }

    fn is_shadow(&self) -> bool {
        self.rule.is_some_and(|rule| rule.shadow)
    }
}

impl<'r> Decision<'r> {
    /// The whole seconds until `time`, rounded up and at least 1.
    pub fn seconds_until(&self, time: Micros) -> u64 {
        time.saturating_sub(self.at).div_ceil(SECOND).max(1)
    }

    /// When the same request will be allowed, if no other comes. None if no wait would help.
    pub fn retry_at(&self) -> Option<Micros> {
        let retry_at =
            |status: &Status<'_>| if status.is_shadow() { 0 } else { status.retry_at().unwrap_or(Micros::MAX) };
        let times = |quota| self.statuses.iter().filter(move |status| status.in_quota_group == quota).map(retry_at);
        let latest = times(false).chain(times(true).min()).fold(self.at, Micros::max);
        (latest < Micros::MAX).then_some(latest)
    }

    /// The index of the descriptor that denied the request for the longest.
    pub fn denier(&self) -> Option<usize> {
        let over =
            self.statuses.iter().enumerate().filter(|(_, status)| !self.allowed && status.verdict == Verdict::Over);
        let rank = |status: &Status<'_>| match (status.in_quota_group, status.retry_at().unwrap_or(Micros::MAX)) {
            (false, retry_at) => (true, retry_at),
            // The quota group opens again with its first member.
            (true, retry_at) => (false, Micros::MAX - retry_at),
        };
        over.rev().max_by_key(|(_, status)| rank(status)).map(|(index, _)| index)
    }

    /// The headers that tell the upstream of an allowed request which soft limits it has passed.
    pub fn soft_limit_headers(&self) -> impl Iterator<Item = (String, String)> {
        let passed = self.statuses.iter().filter(|_| self.allowed).flat_map(|status| &status.soft_limits_passed);
        passed.map(|&(header, name)| {
            (header.to_owned(), if name.is_empty() { "true".to_owned() } else { name.replace(char::is_control, "") })
        })
    }

    /// Headers and a body about the limit that denied or, failing that, has the least left.
    pub fn presentation(&self, request: &Request) -> Presentation {
        let mut shown = Presentation::default();
        let Some(index) = self.denier().or_else(|| self.tightest_presented()) else { return shown };
        let status = &self.statuses[index];
        let Some(response) = self.response_of(status) else { return shown };
        let (binding, resets_at) = (status.binding.as_ref(), status.resets_at().unwrap_or(self.at));
        let facts = Facts {
            domain: &request.domain,
            entries: &request.descriptors[index].entries,
            name: binding.map_or("", |binding| binding.label.name),
            limit: binding.map_or(0, |binding| binding.max),
            remaining: binding.filter(|_| status.verdict == Verdict::Within).map_or(0, |binding| binding.remaining),
            window_seconds: binding.map_or(0, Binding::window_seconds),
            reset_seconds: self.seconds_until(resets_at),
            reset_unix: resets_at.div_ceil(SECOND),
            retry_after_seconds: (!self.allowed).then(|| self.retry_at()).flatten().map(|at| self.seconds_until(at)),
            denied: !self.allowed,
        };
        response.headers(&facts, &mut shown.headers);
        shown.body = response.body(&facts);
        shown
    }

    fn tightest_presented(&self) -> Option<usize> {
        let presented = |status: &Status<'r>| self.response_of(status).is_some() && !status.is_shadow();
        let candidates = self.statuses.iter().enumerate().filter(|(_, status)| presented(status));
        let remaining = candidates.filter_map(|(index, status)| {
            // A spent member of an open quota group is not what the client is drawing on.
            Some((status.verdict != Verdict::Within, status.binding.as_ref()?.remaining, index))
        });
        remaining.min().map(|(.., index)| index)
    }

    fn response_of(&self, status: &Status<'r>) -> Option<&'r Response> {
        status.rule.and_then(|rule| rule.response.as_deref()).or(self.domain?.response.as_deref())
    }
}
