//! Answers "why was this limited, or not?".

mod nearest;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures_util::future::try_join_all;
use ration_proto::admin::explanation::Cause;
use ration_proto::admin::{Counters, ExplainResponse, Explanation, Key};
use ration_proto::v1::CheckRequest;
use tonic::Status;

use super::access::Grant;
use super::keys::{checked_entries, shown_key};
use super::{Service, counters, rules};
use crate::api::v1::read_request;
use crate::clock::Clock;
use crate::decision::{self, Decider, Decision, Descriptor, Intent, Label, Request, Snapshot, Verdict};
use crate::entry::Entry;
use crate::limiter::{self, Limiter};
use crate::rules::{RuleLimit, Rules};

const MAX_DESCRIPTORS: usize = 32;
const UNCOUNTED: &str = "allowed, and not counted";

impl Service {
    pub(super) async fn explain(&self, grant: &Grant, request: CheckRequest) -> Result<ExplainResponse, Status> {
        let (decider, request) = (&self.api.decider, read(request)?);
        let asked = request.clone();
        let matched = self.aside(grant, move |service, grant| Ok(match_all(&service.api.decider, grant, &asked)));
        let mut explanations = matched.await?;
        // The counters first: reading them renews the views that the outcome is worked out from.
        let known = explanations.iter_mut().zip(&request.descriptors);
        let read = known.filter(|(found, _)| found.cause() != Cause::UnknownDomain).map(async |(found, descriptor)| {
            found.counters = Some(self.read_counters(grant, &request.domain, &descriptor.entries).await?);
            Ok::<_, Status>(())
        });
        try_join_all(read.collect::<Vec<_>>()).await?;
        add_outcomes(decider, &request, explanations).await
    }
}

/// Explains a request by the rules alone, as a server would that had counted nothing.
pub async fn explain_offline(rules: Rules, request: CheckRequest) -> Result<ExplainResponse, Status> {
    let limiter = Limiter::new(limiter::Options::default());
    let decider = Decider::new(limiter, Clock::from_wall_clock(), decision::Options::default());
    decider.replace_rules(rules);
    let (snapshot, grant, request) = (decider.snapshot(), Grant::everything(""), read(request)?);
    let mut explanations = match_all(&decider, &grant, &request);
    if let Ok(domain) = grant.domain(&snapshot, &request.domain) {
        for (explanation, Descriptor { entries, .. }) in explanations.iter_mut().zip(&request.descriptors) {
            let counters = counters::describe_all(&decider, domain, entries, &decider.counters_of(domain, entries));
            explanation.counters = Some(Counters { counters, ..Counters::default() });
        }
    }
    add_outcomes(&decider, &request, explanations).await
}

fn read(request: CheckRequest) -> Result<Request, Status> {
    if !(1..=MAX_DESCRIPTORS).contains(&request.descriptors.len()) {
        return Err(Status::invalid_argument(format!("give from 1 to {MAX_DESCRIPTORS} descriptors")));
    }
    for descriptor in &request.descriptors {
        checked_entries(&Key { domain: request.domain.clone(), entries: descriptor.entries.clone() })?;
    }
    Ok(read_request(request, Intent::Peek, None))
}

fn match_all(decider: &Decider, grant: &Grant, request: &Request) -> Vec<Explanation> {
    let snapshot = decider.snapshot();
    let explain = |Descriptor { entries, .. }: &Descriptor| Explanation {
        key: Some(shown_key(&request.domain, entries)),
        ..matching(&snapshot, grant, &request.domain, entries)
    };
    request.descriptors.iter().map(explain).collect()
}

/// The part of an explanation that needs no counter.
pub fn matching(snapshot: &Snapshot, grant: &Grant, name: &str, entries: &[Entry]) -> Explanation {
    let Ok(domain) = grant.domain(snapshot, name) else {
        let near = nearest::closest(name.as_bytes(), grant.domains(snapshot), |domain| &domain.name);
        let rule = near.and_then(|domain| Some(rules::describe(domain, nearest::matched(domain, entries)?)));
        let hint = near.map(|domain| format!("; the nearest is {:?}", domain.name)).unwrap_or_default();
        return Explanation {
            cause: Cause::UnknownDomain.into(),
            reason: format!("there is no domain {name:?}{hint}"),
            suggestion: rule.as_ref().map(|rule| shown_key(&rule.domain, entries)),
            rule,
            ..Explanation::default()
        };
    };
    let finding = nearest::find(domain, entries);
    Explanation {
        cause: finding.cause.into(),
        reason: finding.reason,
        rule: finding.rule.map(|rule| rules::describe(domain, rule)),
        stopped_at: finding.stopped_at.map(|at| at as u32),
        suggestion: finding.repaired.map(|entries| shown_key(name, &entries)),
        ..Explanation::default()
    }
}

async fn add_outcomes(
    decider: &Decider,
    request: &Request,
    mut explanations: Vec<Explanation>,
) -> Result<ExplainResponse, Status> {
    // The decider knows nothing of tokens, and would answer for a hidden domain.
    if explanations.iter().any(|explanation| explanation.cause() == Cause::UnknownDomain) {
        explanations.iter_mut().for_each(|explanation| explanation.outcome = UNCOUNTED.to_owned());
        return Ok(ExplainResponse { allowed: true, explanations });
    }
    let snapshot = decider.snapshot();
    let decision = decider.decide(&snapshot, request).await?;
    for (explanation, status) in explanations.iter_mut().zip(&decision.statuses) {
        (explanation.over, explanation.outcome) = (status.verdict == Verdict::Over, outcome(&decision, status));
    }
    Ok(ExplainResponse { allowed: decision.allowed, explanations })
}

fn outcome(decision: &Decision<'_>, status: &decision::Status<'_>) -> String {
    let binding = match (&status.binding, status.rule) {
        (Some(binding), _) => binding,
        (None, None) if status.verdict == Verdict::Over => return "denied: the domain has `deny_unmatched`".to_owned(),
        (None, Some(_)) if status.verdict != Verdict::Within => return "denied: locked out".to_owned(),
        (None, Some(rule)) if !rule.limits.is_empty() => {
            return format!("{UNCOUNTED}: another descriptor's rule replaces its limits, or their mode is off");
        }
        (None, _) => return UNCOUNTED.to_owned(),
    };
    let wait = |at| humantime::format_duration(Duration::from_secs(decision.seconds_until(at)));
    let over = match binding.retry_at {
        None if binding.max == 0 => "blocked by a limit of 0".to_owned(),
        None => format!("the cost is more than the whole limit of {}", binding.max),
        Some(at) if binding.locked_out => format!("locked out for another {}", wait(at)),
        Some(at) => format!("over the limit for another {}", wait(at)),
    };
    let mut text = match status.verdict {
        Verdict::Within => format!("allowed: {} of {} left", binding.remaining, binding.max),
        Verdict::Over if !decision.allowed => format!("denied: {over}"),
        Verdict::Over if !decision.shadowed => format!("allowed by another quota of the request: {over}"),
        Verdict::Over | Verdict::OverInShadow => format!("allowed by shadow mode: {over}"),
    };
    let limits = status.rule.into_iter().flat_map(|rule| &rule.limits);
    let mut binds = limits.filter(|limit| limit.soft.is_none() && is_labelled(limit, &binding.label));
    if let (Some(RuleLimit { mode: Some(mode), .. }), None) = (binds.next(), binds.next()) {
        text += &format!(" (by the mode {mode:?})");
    }
    if binding.found_no_room {
        text += " (by ON_FULL: COUNTER_MEMORY has no room for its counter)";
    } else if binding.degraded {
        text += " (by the outage policy: Redis did not answer)";
    }
    text
}

fn is_labelled(limit: &RuleLimit, label: &Label<'_>) -> bool {
    let RuleLimit { ref name, requests_per_unit, unit, multiplier, .. } = *limit;
    *label == Label { name, requests_per_unit, unit, multiplier }
}
