//! What only this replica knows: its health, its totals and its recent callers.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use ration_proto::admin::*;
use tonic::Status;

use super::access::Grant;
use super::changes::timestamp;
use super::keys::{entries_of, shown_key};
use super::{Service, explain};
use crate::rules::Domain;
use crate::telemetry::Telemetry;
use crate::telemetry::insight::Seen;

const MOST_RULES: usize = 500;
const DEFAULT_TOP_KEYS: usize = 10;

impl Service {
    pub(super) async fn get_status(&self, grant: &Grant, _: GetStatusRequest) -> Result<ReplicaStatus, Status> {
        self.aside(grant, |service, grant| {
            let api = &service.api;
            let (limiter, snapshot, store) =
                (&api.decider.limiter, api.decider.snapshot(), api.telemetry.store_totals());
            let totals = Totals {
                decisions: limiter.stats.decisions.load(Relaxed),
                waited: limiter.stats.waited.load(Relaxed),
                outage_decisions: limiter.stats.degraded.load(Relaxed),
                store_errors: store.errors,
                counters: limiter.counters() as u64,
                counter_bytes: limiter.memory() as u64,
            };
            Ok(ReplicaStatus {
                replica: host_name(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
                config_version: snapshot.rules().map(|rules| rules.version.clone()).unwrap_or_default(),
                config_stale: api.telemetry.config_is_stale(),
                healthy: api.is_healthy(),
                replicas: limiter.replicas(),
                store: service.store(limiter.store_is_up()).into(),
                store_latency_ms: store.recent_latency.map(|latency| latency.as_secs_f64() * 1000.0),
                time: timestamp(api.decider.clock.now()),
                may_write: grant.writes,
                domains: grant.domains(&snapshot).map(|domain| domain.name.clone()).collect(),
                totals: grant.sees_all().then_some(totals),
                rules: busiest_rules(grant.domains(&snapshot)),
            })
        })
        .await
    }

    pub(super) async fn list_top_keys(
        &self,
        grant: &Grant,
        request: ListTopKeysRequest,
    ) -> Result<ListTopKeysResponse, Status> {
        let (consumers, denied, seconds) = self.api.telemetry.insight.top_keys(self.api.decider.clock.now());
        let seconds = seconds.min(self.api.decider.clock.uptime().as_secs() as u32 + 1);
        let most = if request.most == 0 { DEFAULT_TOP_KEYS } else { request.most as usize };
        let [consumers, denied] = [consumers, denied].map(|ranking| {
            ranking
                .iter()
                .filter(|seen| grant.lists(&request.domain, &seen.key.domain))
                .take(most)
                .map(sighting)
                .collect()
        });
        Ok(ListTopKeysResponse { consumers, denied, seconds })
    }

    pub(super) async fn list_unmatched(
        &self,
        grant: &Grant,
        request: ListUnmatchedRequest,
    ) -> Result<ListUnmatchedResponse, Status> {
        self.aside(grant, move |service, grant| {
            let (snapshot, mut seen) = (service.api.decider.snapshot(), service.api.telemetry.insight.unmatched());
            seen.retain(|seen| grant.lists(&request.domain, &seen.key.domain));
            let describe = |seen: &Seen| Unmatched {
                sighting: Some(sighting(seen)),
                explanation: Some(explain::matching(&snapshot, grant, &seen.key.domain, &seen.key.entries)),
            };
            // A reload may have given it a rule since.
            let is_unmatched = |listed: &Unmatched| {
                listed.explanation.as_ref().is_some_and(|found| found.cause() != explanation::Cause::Matched)
            };
            Ok(ListUnmatchedResponse { unmatched: seen.iter().map(describe).filter(is_unmatched).collect() })
        })
        .await
    }
}

fn busiest_rules<'r>(domains: impl Iterator<Item = &'r Domain>) -> Vec<RuleCalls> {
    let mut rules: Vec<_> = domains.flat_map(Telemetry::rule_calls).collect();
    // Rules with one path share a total.
    rules.sort_by(|a, b| a.path.cmp(&b.path));
    rules.dedup_by(|a, b| a.path == b.path);
    rules.sort_by_key(|rule| Reverse(rule.allowed + rule.denied + rule.shadowed));
    rules.truncate(MOST_RULES);
    rules
}

fn sighting(seen: &Seen) -> Sighting {
    let key = shown_key(&seen.key.domain, &seen.key.entries);
    let inexact = seen.key.is_cut || entries_of(&key) != seen.key.entries;
    Sighting { key: Some(key), inexact, count: seen.count, last_seen: timestamp(seen.last) }
}

fn host_name() -> String {
    let name = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
    name.unwrap_or_default().trim().to_owned()
}
