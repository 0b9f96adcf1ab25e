//! Turns a request into asks for the limiter.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::answer::{Label, Status, Verdict};
use super::{CallerLimit, Charging, Decider, Descriptor, Intent, Request, RequestError, penalty};
use crate::board::MODE;
use crate::entry::Entry;
use crate::limiter::{Ask, Charge, CounterName, Limit, Micros, Role, Unit, Window};
use crate::rules::{Domain, Match, Rule, RuleLimit};

/// Why an ask was made.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'r> {
    Limit(Label<'r>),
    Soft {
        header: &'r str,
        name: &'r str,
    },
    Lockout,
    /// The domain denies descriptors that match no rule.
    Unmatched,
}

pub(super) struct Plan<'r> {
    pub statuses: Vec<Status<'r>>,
    pub asks: Vec<Ask>,
    /// For each ask, its descriptor's index and its purpose.
    pub purposes: SmallVec<[(usize, Purpose<'r>); 2]>,
}

impl Decider {
    pub(super) fn plan<'r>(
        &self,
        domain: Option<&'r Domain>,
        request: &Request,
        now: Micros,
    ) -> Result<Plan<'r>, RequestError> {
        let count = request.descriptors.len();
        let mut plan =
            Plan { statuses: Vec::with_capacity(count), asks: Vec::with_capacity(count), purposes: SmallVec::new() };
        for (index, descriptor) in request.descriptors.iter().enumerate() {
            let mut rule = None;
            match (domain, descriptor.limit) {
                (None, _) => {}
                (Some(domain), Some(limit)) => self.add_caller_limit(&mut plan, domain, index, descriptor, limit)?,
                (Some(domain), None) => {
                    let found = domain.find_rule(&descriptor.entries);
                    rule = found.as_ref().map(|found| found.rule);
                    match found {
                        Some(found) => self.add_rule(&mut plan, index, descriptor, &found, now),
                        None if domain.deny_unmatched => plan.add_refusal(index, descriptor),
                        None => {}
                    }
                }
            }
            let (verdict, soft_limits_passed) = (Verdict::Within, Vec::new());
            plan.statuses.push(Status { verdict, rule, binding: None, in_quota_group: false, soft_limits_passed });
        }
        plan.cancel_replaced();
        plan.drop_idle_lockouts();
        plan.merge_shared_counters();
        plan.assign_roles(self.options.quota_mode);
        Ok(plan)
    }

    /// The limits on one descriptor now, as asks that spend nothing.
    pub(super) fn plan_peek<'r>(
        &self,
        domain: &'r Domain,
        entries: Vec<Entry>,
    ) -> Result<impl Iterator<Item = (Ask, Purpose<'r>)> + use<'r>, RequestError> {
        let descriptors = vec![Descriptor { entries, cost: 0, intent: Intent::Peek, limit: None }];
        let request = Request { domain: domain.name.clone(), descriptors, timeout: None };
        let plan = self.plan(Some(domain), &request, self.clock.now())?;
        Ok(plan.asks.into_iter().zip(plan.purposes.into_iter().map(|(_, purpose)| purpose)))
    }

    fn add_caller_limit(
        &self,
        plan: &mut Plan<'_>,
        domain: &Domain,
        index: usize,
        descriptor: &Descriptor,
        CallerLimit { requests_per_unit, unit, multiplier }: CallerLimit,
    ) -> Result<(), RequestError> {
        let seconds = unit.times(multiplier).ok_or(RequestError::WindowLength(multiplier))?;
        let (overshoot, on_store_failure) = (self.options.overshoot, self.options.on_store_failure);
        let limit = Limit { max: requests_per_unit, window: Window::Fixed { seconds }, overshoot, on_store_failure };
        let name = CounterName::literal(&domain.name, &descriptor.entries);
        let ask = Ask::new(name, limit, descriptor.cost, self.charge(descriptor.intent, None), Role::Required);
        plan.add(ask, index, Purpose::Limit(Label { name: "", requests_per_unit, unit, multiplier }));
        Ok(())
    }

    fn add_rule<'r>(&self, plan: &mut Plan<'r>, index: usize, descriptor: &Descriptor, found: &Match<'r>, now: Micros) {
        let is_on = |limit: &&RuleLimit| limit.mode.as_ref().is_none_or(|mode| self.board.is_posted(MODE, mode, now));
        for limit in found.rule.limits.iter().filter(is_on) {
            let scaled =
                self.overridden(&found.counter, limit, now).unwrap_or_else(|| limit.limit_for(&descriptor.entries));
            let (name, unit, multiplier) = (limit.name.as_str(), limit.unit, limit.multiplier);
            let label = Label { name, requests_per_unit: scaled.requests_per_unit, unit, multiplier };
            let purpose = limit.soft.as_ref().map_or(Purpose::Limit(label), |header| Purpose::Soft { header, name });
            let counter = limit.counter(&found.counter);
            let charge = match self.charge(descriptor.intent, limit.charge_denied) {
                // Or a refund of a hit past a soft limit would take back an earlier one.
                Charge::IfAllowed if limit.soft.is_some() => Charge::IfLetThrough,
                charge => charge,
            };
            plan.add(Ask::new(counter, scaled.limit, descriptor.cost, charge, Role::Required), index, purpose);
        }
        if let Some(penalty) = found.rule.penalty.as_ref().filter(|_| descriptor.intent.can_be_denied()) {
            let mut check = penalty::lockout_check(&found.counter, penalty);
            check.limit.overshoot = penalty::overshoot(found.rule);
            plan.add(check, index, Purpose::Lockout);
        }
    }

    fn charge(&self, intent: Intent, charge_denied: Option<bool>) -> Charge {
        match (intent, charge_denied, self.options.charging) {
            (Intent::Peek, ..) => Charge::Never,
            (Intent::Refund { charged_at }, ..) => Charge::Refund { charged_at },
            (Intent::Check, ..) | (Intent::Hit { .. }, Some(false), _) => Charge::IfAllowed,
            (Intent::Report, ..) | (_, Some(true), _) | (.., Charging::Everything) => Charge::Always,
            (.., Charging::Overflowing) => Charge::IfAllowedOrOver,
            (Intent::Hit { weighted: true }, ..) => Charge::Always,
            (Intent::Hit { weighted: false }, ..) => Charge::IfAllowed,
        }
    }
}

impl RuleLimit {
    /// The name of its counter for the key that is named `key`.
    #[inline]
    pub(super) fn counter(&self, key: &CounterName) -> CounterName {
        let Some(header) = &self.soft else { return key.clone() };
        let mut counter = key.companion("soft");
        counter.push(b"header", header.as_bytes());
        counter
    }
}

impl<'r> Plan<'r> {
    fn add(&mut self, ask: Ask, descriptor: usize, purpose: Purpose<'r>) {
        self.asks.push(ask);
        self.purposes.push((descriptor, purpose));
    }

    fn remove(&mut self, at: usize) {
        self.asks.remove(at);
        self.purposes.remove(at);
    }

    /// An ask that cannot fit, so that the rest of the request is denied in the ordinary way.
    fn add_refusal(&mut self, index: usize, descriptor: &Descriptor) {
        if let (true, Some(seconds)) = (descriptor.intent.can_be_denied(), Unit::Second.times(1)) {
            let nothing = Limit::new(0, Window::Fixed { seconds });
            self.add(
                Ask::new(CounterName::default(), nothing, 1, Charge::Never, Role::Required),
                index,
                Purpose::Unmatched,
            );
        }
    }

    fn cancel_replaced(&mut self) {
        let rules = self.statuses.iter().filter_map(|status| status.rule);
        let mut names = rules.flat_map(|rule: &'r Rule| &rule.replaces).map(String::as_str).peekable();
        if names.peek().is_none() {
            return;
        }
        let replaced: BTreeSet<&str> = names.collect();
        for at in (0..self.asks.len()).rev() {
            if let (_, Purpose::Limit(Label { name, .. }) | Purpose::Soft { name, .. }) = self.purposes[at]
                && replaced.contains(name)
            {
                self.remove(at);
            }
        }
    }

    /// A lockout holds only while one of its rule's limits does: not replaced, and with its mode on.
    fn drop_idle_lockouts(&mut self) {
        for at in (0..self.purposes.len()).rev() {
            let (descriptor, Purpose::Lockout) = self.purposes[at] else { continue };
            let mut own = self.purposes[..at].iter().rev().take_while(|(earlier, _)| *earlier == descriptor);
            if !own.any(|(_, purpose)| matches!(purpose, Purpose::Limit(_))) {
                self.remove(at);
            }
        }
    }

    /// Of a descriptor's limits on one counter, such as a base limit and a mode's, keeps the strictest.
    fn merge_shared_counters(&mut self) {
        let strictness =
            |ask: &Ask| (ask.limit.window.refills().map(|refills| refills.steps * refills.size), ask.limit.max);
        for at in (1..self.asks.len()).rev() {
            let (ask, descriptor) = (&self.asks[at], self.purposes[at].0);
            let mut siblings = (0..at).rev().take_while(|&earlier| self.purposes[earlier].0 == descriptor);
            let shares =
                |other: &Ask| other.limit.window.shares_counter_with(&ask.limit.window) && other.name == ask.name;
            let Some(twin) = siblings.find(|&earlier| shares(&self.asks[earlier])) else { continue };
            let max = ask.limit.max.min(self.asks[twin].limit.max);
            if strictness(ask) < strictness(&self.asks[twin]) {
                self.asks.swap(at, twin);
                self.purposes.swap(at, twin);
            }
            self.asks[twin].limit.max = max;
            self.remove(at);
        }
    }

    fn assign_roles(&mut self, all_in_quota: bool) {
        let mut shadow_member = false;
        for &(index, purpose) in &self.purposes {
            let status = &mut self.statuses[index];
            if matches!(purpose, Purpose::Limit(_)) && (all_in_quota || status.rule.is_some_and(|rule| rule.quota)) {
                status.in_quota_group = true;
                shadow_member |= status.rule.is_some_and(|rule| rule.shadow);
            }
        }
        for (ask, &(member, purpose)) in self.asks.iter_mut().zip(&self.purposes) {
            let status = &self.statuses[member];
            if matches!(purpose, Purpose::Soft { .. }) || status.rule.is_some_and(|rule| rule.shadow) {
                ask.role = Role::Advisory;
            } else if status.in_quota_group {
                // A shadow member is never spent, so it keeps the group open.
                ask.role = if shadow_member { Role::Advisory } else { Role::Quota { member } };
            }
        }
    }
}
