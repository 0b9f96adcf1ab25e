//! The debug port: what is loaded, and how the replica is doing.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::State;
use axum::routing::any;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::Api;
use crate::wire::write_unit;

const INDEX: &str = "/metrics: metrics for Prometheus\n/rlconfig: the rules in force\n/stats: this replica's totals\n";

pub fn routes(api: Arc<Api>) -> Router {
    Router::new()
        .route("/metrics", any(async |State(api): State<Arc<Api>>| Arc::clone(&api.telemetry).scrape().await))
        .route("/rlconfig", any(rules))
        .route("/stats", any(stats))
        .fallback(async || INDEX)
        .with_state(api)
}

/// In the form that `egctl` reads.
async fn rules(State(api): State<Arc<Api>>) -> String {
    let list = move || {
        let (snapshot, mut text) = (api.decider.snapshot(), String::new());
        for domain in snapshot.rules().into_iter().flat_map(|rules| rules.domains()) {
            for rule in domain.rules().filter(|rule| rule.has_rate_limit()) {
                let (path, shadow, quota) = (domain.stat_path(rule), rule.shadow, rule.quota);
                let limits =
                    rule.limits.iter().map(|limit| (write_unit(limit.unit).as_str_name(), limit.requests_per_unit));
                for (unit, count) in limits.chain(rule.unlimited.then_some(("UNKNOWN", 0))) {
                    let _ = writeln!(
                        text,
                        "{path}: unit={unit} requests_per_unit={count}, shadow_mode: {shadow}, quota_mode: {quota}"
                    );
                }
            }
        }
        text
    };
    // A large config takes long enough to hold up decisions.
    tokio::task::spawn_blocking(list).await.unwrap_or_default()
}

async fn stats(State(api): State<Arc<Api>>) -> Json<Value> {
    let limiter = &api.decider.limiter;
    Json(json!({
        "decisions": limiter.stats.decisions.load(Relaxed),
        "waited": limiter.stats.waited.load(Relaxed),
        "outage_decisions": limiter.stats.degraded.load(Relaxed),
        "counters": limiter.counters(),
        "counter_bytes": limiter.memory(),
        "evicted": limiter.stats.evicted.load(Relaxed),
        "refused": limiter.stats.refused.load(Relaxed),
        "replicas": limiter.replicas(),
        "store_up": limiter.store_is_up(),
    }))
}
