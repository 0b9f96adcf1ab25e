//! Sets, lists and ends the limits of single keys.

use ration_proto::admin::{
    Change, ClearOverrideRequest, Key, ListOverridesRequest, ListOverridesResponse, Override, Reach, SetOverrideRequest,
};
use tonic::Status;

use super::Service;
use super::access::Grant;
use super::changes::{change, lifetime, log, timestamp};
use super::keys::{checked_entries, entries_of, pack, shown_key, unpack};
use super::rules::{limit_in_words, rate_in_words};
use crate::board::overrides::{notice_name, read_value, split_name, write_value};
use crate::board::{Notice, OVERRIDE};
use crate::clock::micros;
use crate::decision::Snapshot;
use crate::rules::{Rule, RuleLimit};

impl Service {
    pub(super) async fn set_override(&self, grant: &Grant, request: SetOverrideRequest) -> Result<Change, Status> {
        grant.check_writes()?;
        let key = request.key.unwrap_or_default();
        let entries = checked_entries(&key)?;
        let amount = request.requests_per_unit.ok_or(Status::invalid_argument("requests_per_unit is required"))?;
        let time = lifetime(request.duration.ok_or(Status::invalid_argument("an override needs a duration"))?)?;
        let decider = &self.api.decider;
        let (name, window) = {
            let snapshot = decider.snapshot();
            let found = grant.domain(&snapshot, &key.domain)?.find_rule(&entries);
            let found = found.ok_or(Status::not_found("no rule matches this key; `ration explain` says why"))?;
            let window = choose(found.rule, &request.limit)?.base.window;
            (notice_name(&found.counter, &window), window)
        };
        self.check_room(OVERRIDE, &name, "overrides, counting those that ended in the last hour")?;
        log(
            grant,
            &format!("override {window} with {amount} for {}", humantime::format_duration(time)),
            &self.logged(&key),
        );
        let ends_at = decider.clock.now() + micros(time);
        Ok(change(self.post(OVERRIDE, &name, write_value(amount, &pack(&key)), ends_at).await))
    }

    pub(super) async fn clear_override(&self, grant: &Grant, request: ClearOverrideRequest) -> Result<Change, Status> {
        grant.check_writes()?;
        let key = request.key.unwrap_or_default();
        let (decider, entries) = (&self.api.decider, checked_entries(&key)?);
        let domain = grant
            .domain(&decider.snapshot(), &key.domain)
            .map(|domain| domain.find(&entries).map(|found| found.counter.to_string()));
        let (counter, now) = (domain.ok().flatten(), decider.clock.now());
        let mut ended = decider.board.posted(OVERRIDE, now);
        ended.retain(|name, notice| {
            let Some((owner, window)) = split_name(name) else { return false };
            // By the key too, since the rules may no longer lead to its counter.
            let is_own = counter.as_deref() == Some(owner) || read(notice).is_some_and(|(_, own)| own == key);
            is_own && grant.sees(&key.domain) && (request.window.is_empty() || request.window == window)
        });
        for (name, notice) in &ended {
            log(grant, "end override", &self.logged(&key));
            decider.board.post(OVERRIDE, name, notice.value.clone(), now, now);
        }
        let reaches = futures_util::future::join_all(ended.keys().map(|name| self.reach(OVERRIDE, name))).await;
        let least = reaches.into_iter().max_by_key(|&reach| reach == Reach::Pending);
        least.map(change).ok_or(Status::not_found("this key has no override"))
    }

    pub(super) async fn list_overrides(
        &self,
        grant: &Grant,
        request: ListOverridesRequest,
    ) -> Result<ListOverridesResponse, Status> {
        self.aside(grant, move |service, grant| {
            let decider = &service.api.decider;
            let snapshot = decider.snapshot();
            let mut notices: Vec<_> = decider.board.posted(OVERRIDE, decider.clock.now()).into_iter().collect();
            notices.sort_by(|a, b| a.0.cmp(&b.0));
            let describe = |(name, notice): (String, Notice)| {
                let (requests_per_unit, key) =
                    read(&notice).filter(|(_, key)| grant.lists(&request.domain, &key.domain))?;
                Some(Override {
                    summary: service
                        .override_in_words(&snapshot, &key, &name)
                        .unwrap_or_else(|| "no limit matches it now".into()),
                    key: Some(shown_key(&key.domain, &entries_of(&key))),
                    window: split_name(&name)?.1.to_owned(),
                    requests_per_unit,
                    until: timestamp(notice.ends_at),
                })
            };
            Ok(ListOverridesResponse { overrides: notices.into_iter().filter_map(describe).collect() })
        })
        .await
    }

    fn override_in_words(&self, snapshot: &Snapshot, key: &Key, name: &str) -> Option<String> {
        let (decider, found) = (&self.api.decider, snapshot.rules()?.domain(&key.domain)?.find(&entries_of(key))?);
        let limit = hard_limits(found.rule).find(|limit| notice_name(&found.counter, &limit.base.window) == name)?;
        let own = decider.overridden(&found.counter, limit, decider.clock.now())?;
        Some(rate_in_words(&limit.name, own.requests_per_unit, limit.unit, limit.multiplier, &own.limit))
    }
}

/// An override's amount, and the key that it was set for.
pub fn read(notice: &Notice) -> Option<(u32, Key)> {
    let (amount, key) = read_value(&notice.value)?;
    Some((amount, unpack(key)?))
}

fn hard_limits(rule: &Rule) -> impl Iterator<Item = &RuleLimit> {
    rule.limits.iter().filter(|limit| limit.soft.is_none())
}

/// The limit that `wanted` names. Limits that share a counter are overridden together, so they are one choice.
fn choose<'r>(rule: &'r Rule, wanted: &str) -> Result<&'r RuleLimit, Status> {
    let has_ordinary = hard_limits(rule).any(|limit| limit.mode.is_none());
    let is_meant = |limit: &&RuleLimit| match wanted {
        "" => limit.mode.is_none() || !has_ordinary,
        _ => {
            limit.name == wanted
                || limit.unit.name().eq_ignore_ascii_case(wanted)
                || limit.base.window.to_string() == wanted
        }
    };
    let mut meant = hard_limits(rule).filter(is_meant);
    let only =
        meant.next().filter(|first| meant.all(|other| other.base.window.shares_counter_with(&first.base.window)));
    only.ok_or_else(|| {
        let choices: Vec<_> =
            hard_limits(rule).map(|limit| format!("{} ({})", limit.base.window, limit_in_words(limit))).collect();
        Status::invalid_argument(match choices.is_empty() {
            true => format!("the rule at {}:{} has no limit to override", rule.file, rule.line),
            false => format!("choose one limit by its name, unit or window: {}", choices.join(", ")),
        })
    })
}
