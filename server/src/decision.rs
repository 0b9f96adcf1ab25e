//! The one decision function, which every interface calls: it matches a request against the rules and
//! has the limiter count it.

mod answer;
mod claim;
mod counters;
mod delegate;
mod outcome;
mod overrides;
mod penalty;
mod plan;
pub mod receipt;
mod request;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwapOption, Guard};
use tokio::task::yield_now;
use tokio::time::{Instant, timeout_at};

pub use answer::{Binding, Decision, Label, Presentation, Status, Verdict};
pub use claim::Claim;
pub use counters::{CounterKind, KeyCounter};
pub use receipt::Receipt;
pub use request::{CallerLimit, Descriptor, Intent, MAX_DESCRIPTORS, MAX_ENTRIES, Request, RequestError};

use crate::board::Board;
use crate::clock::Clock;
use crate::limiter::{Ask, Limiter, Micros, OnStoreFailure, Overshoot, Progress, Ticket, is_denied};
use crate::rules::Rules;

/// However short a caller's timeout, the store gets this long.
const MIN_WAIT: Duration = Duration::from_millis(10);

/// What a denied hit on Envoy's API pays, unless its rule says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Charging {
    /// Only a hit that states a weight, since it may be a report of usage.
    #[default]
    Weighted,
    /// Only the descriptors that are themselves over their limit.
    Overflowing,
    Everything,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub charging: Charging,
    /// Allows every request, and counts as usual.
    pub shadow_mode: bool,
    /// Puts every limited descriptor in the quota group.
    pub quota_mode: bool,
    /// The longest that a call waits for the store.
    pub max_wait: Duration,
    /// For limits that callers bring.
    pub overshoot: Overshoot,
    pub on_store_failure: OnStoreFailure,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            charging: Charging::default(),
            shadow_mode: false,
            quota_mode: false,
            max_wait: Duration::from_millis(250),
            overshoot: Overshoot::default(),
            on_store_failure: OnStoreFailure::default(),
        }
    }
}

/// The rules as they stood at one moment. A decision borrows from it.
pub struct Snapshot(Guard<Option<Arc<Rules>>>);

impl Snapshot {
    /// None until a configuration has loaded.
    pub fn rules(&self) -> Option<&Rules> {
        self.0.as_deref()
    }
}

pub struct Decider {
    rules: ArcSwapOption<Rules>,
    pub limiter: Arc<Limiter>,
    pub clock: Arc<Clock>,
    pub board: Arc<Board>,
    options: Options,
}

impl Decider {
    pub fn new(limiter: Limiter, clock: Clock, options: Options) -> Self {
        Self {
            rules: ArcSwapOption::empty(),
            limiter: limiter.into(),
            clock: clock.into(),
            board: Arc::default(),
            options,
        }
    }

    /// Puts new rules in force and returns the old. Counts are untouched.
    pub fn replace_rules(&self, rules: Rules) -> Option<Arc<Rules>> {
        self.rules.swap(Some(Arc::new(rules)))
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.rules.load())
    }

    /// Decides a request. Most calls finish without yielding.
    pub fn decide<'r>(
        &self,
        snapshot: &'r Snapshot,
        request: &Request,
    ) -> impl Future<Output = Result<Decision<'r>, RequestError>> {
        self.decide_with(snapshot, request, Receipt::None)
    }

    /// Decides a request that may make or settle a reservation.
    pub async fn decide_with<'r>(
        &self,
        snapshot: &'r Snapshot,
        request: &Request,
        mut receipt: Receipt<'_>,
    ) -> Result<Decision<'r>, RequestError> {
        request.check()?;
        let domain = snapshot.rules().ok_or(RequestError::NoRules)?.domain(&request.domain);
        let started = Instant::now();
        let (now, deadline) = (self.clock.at(started), started + self.wait(request.timeout));
        let mut plan = self.plan(domain, request, now)?;
        receipt.narrow(&mut plan, now);
        plan.asks = self.resolve(std::mem::take(&mut plan.asks), now, deadline).await;
        plan.read_outcomes();
        receipt.write(&plan);
        let denied = is_denied(&plan.asks);
        let mut at = plan.asks.iter().map(|ask| ask.outcome.at).max().unwrap_or(now);
        for (index, counter, rule) in plan.offenders(request, denied) {
            // Boxed, so that the common call does not carry this one's state.
            if let Some(until) = Box::pin(self.penalize(&counter, rule, deadline)).await {
                plan.statuses[index].lock_out(Some(until));
                at = self.clock.now();
            }
        }
        let shadowed = denied && self.options.shadow_mode;
        Ok(Decision { allowed: !denied || shadowed, shadowed, domain, statuses: plan.statuses, at })
    }

    /// Leaves the caller a quarter of its timeout for the way there and back.
    fn wait(&self, timeout: Option<Duration>) -> Duration {
        let max_wait = self.options.max_wait;
        timeout.map_or(max_wait, |timeout| (timeout - timeout / 4).max(MIN_WAIT).min(max_wait))
    }

    /// Has the limiter decide some asks together, waiting for the store until `deadline` at most.
    async fn resolve(&self, asks: Vec<Ask>, now: Micros, deadline: Instant) -> Vec<Ask> {
        match self.limiter.decide(asks, now) {
            Progress::Decided(asks) => asks,
            // Boxed, so that a call that does not wait carries no timer.
            Progress::Waiting(ticket) => Box::pin(self.redeem(ticket, deadline)).await,
        }
    }

    /// Has the limiter decide some asks together, for a caller with no deadline of its own.
    pub async fn resolve_patiently(&self, asks: Vec<Ask>) -> Vec<Ask> {
        let started = Instant::now();
        self.resolve(asks, self.clock.at(started), started + self.wait(None)).await
    }

    async fn redeem(&self, ticket: Ticket, deadline: Instant) -> Vec<Ask> {
        if let Ok(asks) = timeout_at(deadline, poll_fn(|cx| ticket.poll(cx))).await {
            return asks;
        }
        // If it was this process that stalled, the reply is already here: let it be read.
        yield_now().await;
        self.limiter.give_up(ticket, self.clock.now())
    }
}
