//! Lists rules, and puts them into words.

use ration_proto::admin::{self as wire, ListRulesRequest, ListRulesResponse};
use tonic::Status;

use super::Service;
use super::access::Grant;
use crate::limiter::{Limit, Unit, Window};
use crate::rules::{Domain, Rule, RuleLimit, Selector};

impl Service {
    pub(super) async fn list_rules(
        &self,
        grant: &Grant,
        request: ListRulesRequest,
    ) -> Result<ListRulesResponse, Status> {
        self.aside(grant, move |service, grant| {
            let snapshot = service.api.decider.snapshot();
            let domains = match request.domain.as_str() {
                "" => grant.domains(&snapshot).collect(),
                name => vec![grant.domain(&snapshot, name)?],
            };
            let rules = domains.into_iter().flat_map(|domain| {
                domain.rules().filter(|rule| !rule.is_branch).map(move |rule| describe(domain, rule))
            });
            Ok(ListRulesResponse { rules: rules.collect() })
        })
        .await
    }
}

pub fn describe(domain: &Domain, rule: &Rule) -> wire::Rule {
    let limit = |limit: &RuleLimit| wire::Limit {
        name: limit.name.clone(),
        requests_per_unit: limit.requests_per_unit,
        unit: limit.unit.name().to_owned(),
        unit_multiplier: limit.multiplier,
        window: limit.base.window.to_string(),
        mode: limit.mode.clone().unwrap_or_default(),
        soft: limit.soft.is_some(),
    };
    let mut words: Vec<_> = rule.limits.iter().map(limit_in_words).collect();
    let remarks = [
        (rule.unlimited, "unlimited"),
        (!rule.has_rate_limit(), "no limit"),
        (rule.penalty.is_some(), "lockout"),
        (rule.quota, "quota"),
        (rule.shadow, "shadow"),
    ];
    words.extend(remarks.iter().filter(|(holds, _)| *holds).map(|(_, remark)| remark.to_string()));
    wire::Rule {
        domain: domain.name.clone(),
        path: domain.path(rule).into_iter().map(node_in_words).collect::<Vec<_>>().join(","),
        file: rule.file.to_string(),
        line: rule.line,
        limits: rule.limits.iter().map(limit).collect(),
        unlimited: rule.unlimited,
        shadow: rule.shadow,
        has_penalty: rule.penalty.is_some(),
        summary: words.join("; "),
    }
}

pub fn node_in_words(node: &Rule) -> String {
    let key = &node.key;
    match &node.selector {
        Selector::Any => key.to_string(),
        Selector::Value(value) => format!("{key}={value}"),
        Selector::Regex(regex) => format!("{key}~{regex}"),
        Selector::Cidr(ranges) if ranges.len() > 1 => {
            format!("{key} in {} and {} more", node.selector, ranges.len() - 1)
        }
        Selector::Cidr(_) => format!("{key} in {}", node.selector),
    }
}

pub fn limit_in_words(limit: &RuleLimit) -> String {
    let mut text = rate_in_words(&limit.name, limit.requests_per_unit, limit.unit, limit.multiplier, &limit.base);
    text.extend(limit.soft.as_ref().map(|_| ", soft"));
    text.extend(limit.scaled_by().map(|key| format!(", scaled by {key}")));
    text.extend(limit.mode.as_ref().map(|mode| format!(", in mode {mode}")));
    text
}

pub fn rate_in_words(name: &str, amount: u32, unit: Unit, multiplier: u32, limit: &Limit) -> String {
    let name = if name.is_empty() { String::new() } else { format!("{name}: ") };
    let period = if multiplier == 1 { unit.name().to_owned() } else { format!("{multiplier} {}s", unit.name()) };
    let algorithm = match limit.window {
        Window::Fixed { .. } => String::new(),
        Window::Calendar(_) => ", by the calendar".to_owned(),
        Window::Sliding { .. } => ", sliding".to_owned(),
        Window::Bucket { .. } => format!(", burst {}", limit.max),
    };
    format!("{name}{amount} per {period}{algorithm}")
}
