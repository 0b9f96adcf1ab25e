//! Lockouts, built from three ordinary counters beside the descriptor's own, so that they hold across
//! replicas as limits do: its recent denials, its earlier lockouts, and the seconds left of this one.

use std::num::NonZeroU32;

use super::plan::{Plan, Purpose};
use super::{Decider, Intent, Request, Verdict};
use crate::limiter::{
    Ask, Charge, CounterName, Limit, MAX_COUNT, Micros, OnStoreFailure, Overshoot, Refill, Role, Window,
};
use crate::rules::{Penalty, Rule};

/// A bucket that drains by one a second, so that its count is the time left.
const SECONDS_LEFT: Window =
    Window::Bucket { seconds: NonZeroU32::MIN, tokens: NonZeroU32::MIN, refill: Refill::Greedy };
/// Any escalation has reached its cap by this many lockouts.
const MAX_STRIKES: u32 = 32;

/// While the store is down, each replica keeps the whole of a penalty's counts by itself.
fn ask(counter: &CounterName, purpose: &'static str, limit: Limit, cost: u64, charge: Charge) -> Ask {
    let limit = Limit { on_store_failure: OnStoreFailure::Local(limit.max), ..limit };
    Ask::new(counter.companion(purpose), limit, cost, charge, Role::Required)
}

/// Fits only while the lockout's bucket is empty.
fn lockout(counter: &CounterName, seconds: u32, charge: Charge) -> Ask {
    ask(counter, "lockout", Limit::new(seconds, SECONDS_LEFT), seconds.into(), charge)
}

pub(super) fn denials(counter: &CounterName, penalty: &Penalty, cost: u64, charge: Charge) -> Ask {
    ask(counter, "denials", Limit::within(penalty.denials, penalty.within), cost, charge)
}

pub(super) fn strikes(counter: &CounterName, penalty: &Penalty, cost: u64, charge: Charge) -> Ask {
    ask(counter, "strikes", Limit::within(MAX_STRIKES, penalty.forget_after), cost, charge)
}

pub(super) fn lockout_check(counter: &CounterName, penalty: &Penalty) -> Ask {
    lockout(counter, penalty.max_lockout.max(penalty.lockout).get(), Charge::Never)
}

/// A rule whose limits never wait for the store does not wait for its penalty either.
pub(super) fn overshoot(rule: &Rule) -> Overshoot {
    let never_waits = rule.limits.iter().all(|limit| limit.base.overshoot == Overshoot::Unbounded);
    if never_waits { Overshoot::Unbounded } else { Overshoot::default() }
}

fn with_overshoot<const N: usize>(overshoot: Overshoot, mut asks: [Ask; N]) -> Vec<Ask> {
    asks.iter_mut().for_each(|ask| ask.limit.overshoot = overshoot);
    asks.into()
}

impl<'r> Plan<'r> {
    /// The descriptors that a limit has just denied, and whose rule has a penalty to count that towards.
    pub(super) fn offenders(&self, request: &Request, denied: bool) -> Vec<(usize, CounterName, &'r Rule)> {
        let unlocked = self
            .asks
            .iter()
            .zip(&self.purposes)
            .filter(|(ask, (_, why))| matches!(why, Purpose::Lockout) && ask.fits());
        let offender = |(check, &(index, _)): (&Ask, &(usize, Purpose<'_>))| {
            let status = &self.statuses[index];
            let was_denied = status.verdict == Verdict::OverInShadow || (denied && status.verdict == Verdict::Over);
            let is_attempt =
                matches!(request.descriptors[index].intent, Intent::Check | Intent::Hit { weighted: false });
            // An outage is not the caller's fault.
            let is_at_fault = status.binding.is_some_and(|binding| !binding.degraded);
            (was_denied && is_attempt && is_at_fault).then_some((index, check.name.principal(), status.rule?))
        };
        unlocked.filter_map(offender).collect()
    }
}

impl Decider {
    /// Counts a denial. If that is one too many, locks the key out and says until when.
    pub(super) async fn penalize(
        &self,
        counter: &CounterName,
        rule: &Rule,
        deadline: tokio::time::Instant,
    ) -> Option<Micros> {
        let (penalty, overshoot) = (rule.penalty.as_ref()?, overshoot(rule));
        let resolve = |asks| self.resolve(asks, self.clock.now(), deadline);
        let denials = |cost, charge| denials(counter, penalty, cost, charge);
        let strikes = |cost, charge| strikes(counter, penalty, cost, charge);
        // The denial may have come from a view that is older than another replica's lockout.
        let asks = [denials(1, Charge::IfAllowed), strikes(0, Charge::Never), lockout_check(counter, penalty)];
        let counted = resolve(with_overshoot(overshoot, asks)).await;
        if !counted[2].fits() {
            return counted[2].outcome.retry_at;
        }
        if counted[0].remaining() > 0 {
            return None;
        }
        let earlier = (counted[1].outcome.used as u32).min(MAX_STRIKES - 1);
        let seconds =
            penalty.lockout.get().saturating_mul(penalty.factor.saturating_pow(earlier)).min(penalty.max_lockout.get());
        let locked = resolve(with_overshoot(overshoot, [lockout(counter, seconds, Charge::IfAllowed)])).await;
        // Of the replicas that get here together, only one finds the bucket empty.
        if locked[0].fits() {
            let clear = Charge::Refund { charged_at: None };
            // Clearing the strikes first restarts the time after which they are forgotten.
            let notes =
                [denials(MAX_COUNT, clear), strikes(MAX_COUNT, clear), strikes(u64::from(earlier) + 1, Charge::Always)];
            resolve(with_overshoot(Overshoot::Unbounded, notes)).await;
        }
        Some(locked[0].outcome.reset_at)
    }
}
