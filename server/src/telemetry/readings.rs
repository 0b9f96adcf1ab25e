//! Every metric, read at one moment. The sinks all start from this list.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::timer::{Bucket, Buckets};
use super::{Telemetry, logs};
use crate::rules::sanitize_stat_path;

pub type Labels = Vec<(Cow<'static, str>, String)>;

#[derive(Clone, Debug)]
pub struct Reading {
    /// The dotted name, for StatsD. It tells the reading from all others.
    pub stat: String,
    /// The name for Prometheus and OTLP.
    pub name: Cow<'static, str>,
    pub labels: Labels,
    pub help: &'static str,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Counter(u64),
    Gauge(u64),
    /// With how many of the reported unit make a second.
    Timer(Box<Buckets>, f64),
}

impl Reading {
    /// Whether envoyproxy/ratelimit has it too, so that a mapping written for that applies.
    pub fn is_inherited(&self) -> bool {
        self.stat.starts_with("ratelimit")
    }
}

/// A name that Prometheus accepts for a metric or a label, and OpenTelemetry for an instrument.
pub fn safe_name(name: &str) -> String {
    let start = (!name.starts_with(|c: char| c.is_ascii_alphabetic())).then_some('x');
    start.into_iter().chain(name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })).take(255).collect()
}

#[derive(Default)]
struct List(Vec<Reading>);

impl List {
    fn inherited(
        &mut self,
        stat: String,
        name: &str,
        labels: &[(&'static str, &str)],
        help: &'static str,
        value: Value,
    ) {
        let labels = labels.iter().map(|&(key, value)| (key.into(), value.to_owned())).collect();
        self.0.push(Reading { stat, name: name.to_owned().into(), labels, help, value });
    }

    /// One that the reference's mapping leaves alone.
    fn unmapped(&mut self, stat: String, help: &'static str, value: Value) {
        self.inherited(stat.clone(), &safe_name(&stat), &[], help, value);
    }

    fn own(&mut self, name: &str, labels: &[(&'static str, &str)], help: &'static str, value: Value) {
        let mut stat = format!("ration.{}", name.trim_end_matches("_total").trim_end_matches("_seconds"));
        labels.iter().for_each(|(_, value)| stat.extend([".", value]));
        self.inherited(stat, &format!("ration_{name}"), labels, help, value);
    }
}

fn counter(count: &AtomicU64) -> Value {
    Value::Counter(count.load(Relaxed))
}

fn gauge(value: impl TryInto<u64>) -> Value {
    Value::Gauge(value.try_into().unwrap_or(u64::MAX))
}

impl Telemetry {
    /// With many rules in use this takes a while, so it is not for the runtime's threads.
    pub(super) fn read(&self) -> Vec<Reading> {
        let mut list = List::default();
        self.read_rules(&mut list);
        self.read_service(&mut list);
        self.read_decisions(&mut list);
        self.read_replica(&mut list);
        list.0
    }

    fn read_rules(&self, list: &mut List) {
        for series in self.counts.series.matching(|series| series.hits.is_used()) {
            let labels: Vec<_> = ["domain", "key1", "key2"].into_iter().zip(series.path.split('.')).collect();
            for (what, hits) in series.hits.read() {
                let stat = format!("ratelimit.service.rate_limit.{}.{what}", series.path);
                let name = format!("ratelimit_service_rate_limit_{what}");
                list.inherited(stat, &name, &labels, "Hits on a rule", Value::Counter(hits));
            }
        }
        let mut unknown = HashMap::<_, u64>::new();
        let domains: Vec<_> =
            self.counts.unknown_domains.iter().map(|domain| (domain.key().clone(), domain.load(Relaxed))).collect();
        domains.iter().for_each(|(domain, count)| *unknown.entry(sanitize_stat_path(domain)).or_default() += count);
        for (domain, count) in unknown {
            let stat = format!("ratelimit.service.rate_limit.{domain}.domain_not_found");
            list.unmapped(stat, "Descriptors in a domain that is not configured", Value::Counter(count));
        }
    }

    fn read_service(&self, list: &mut List) {
        let counts = &self.counts;
        // The reference counts health checks under their method's name, which our own API has too.
        let mut calls = HashMap::from([("Check", counts.health_checks.load(Relaxed))]);
        for (method, timer) in counts.methods() {
            *calls.entry(method).or_default() += timer.count();
            let (stat, labels) = (format!("ratelimit_server.{method}.response_time"), [("grpc_method", *method)]);
            let help = "Time from a gRPC call's headers to its answer";
            let times = Value::Timer(timer.read().into(), self.response_time_unit);
            list.inherited(stat, "ratelimit_service_response_time_seconds", &labels, help, times);
        }
        for (method, calls) in calls {
            let (stat, labels) = (format!("ratelimit_server.{method}.total_requests"), [("grpc_method", method)]);
            list.inherited(stat, "ratelimit_service_total_requests", &labels, "gRPC calls", Value::Counter(calls));
        }
        let degraded = &self.decider.limiter.stats.degraded;
        for (kind, count) in [("service_error", &counts.refused_requests), ("redis_error", degraded)] {
            let stat = format!("ratelimit.service.call.should_rate_limit.{kind}");
            let help = "Requests refused as invalid, or decided without Redis";
            list.inherited(
                stat,
                "ratelimit_service_should_rate_limit_error",
                &[("err_type", kind)],
                help,
                counter(count),
            );
        }
        for (what, help, count) in [
            ("config_load_success", "Configurations loaded", &counts.config_loads),
            ("config_load_error", "Configurations refused", &counts.config_errors),
            ("global_shadow_mode", "Denials that SHADOW_MODE let through", &counts.globally_shadowed),
        ] {
            list.unmapped(format!("ratelimit.service.{what}"), help, counter(count));
        }
    }

    fn read_decisions(&self, list: &mut List) {
        let config = self.counts.config.lock().clone();
        let domains = config.domains.iter().map(|(name, totals)| (name.as_str(), &**totals));
        for (domain, totals) in domains.chain([("_unknown", &self.counts.strays)]) {
            let calls = &totals.calls;
            let results = [("allowed", &calls.allowed), ("denied", &calls.denied), ("shadowed", &calls.shadowed)];
            for (result, count) in results {
                let labels = [("domain", domain), ("result", result)];
                list.own("requests_total", &labels, "Requests, by their answer", counter(count));
            }
            let help = "Descriptors that matched no rule";
            list.own("unmatched_descriptors_total", &[("domain", domain)], help, counter(&totals.unmatched));
        }
        if !config.version.is_empty() {
            list.own("config_info", &[("version", &config.version)], "The configuration in force", gauge(1));
        }
        list.own("config_rules", &[], "Rules in force", gauge(config.rules));
        list.own("config_stale", &[], "Whether the latest configuration was refused", gauge(self.config_is_stale()));
    }

    fn read_replica(&self, list: &mut List) {
        let (counts, limiter) = (&self.counts, &self.decider.limiter);
        let stats = &limiter.stats;
        for (name, help, value) in [
            ("decisions_total", "Decisions of the limiter", counter(&stats.decisions)),
            ("decisions_waited_total", "Decisions that waited for Redis", counter(&stats.waited)),
            ("decisions_outage_total", "Decisions made on the outage allowance", counter(&stats.degraded)),
            ("counters", "Counters in memory", gauge(limiter.counters())),
            ("counters_bytes", "Memory that counters take", gauge(limiter.memory())),
            ("counters_evicted_total", "Live counters freed to stay under the memory cap", counter(&stats.evicted)),
            ("counters_refused_total", "New counters that found no room", counter(&stats.refused)),
            ("replicas", "Replicas that this one knows of", gauge(limiter.replicas())),
            ("http_response_time_seconds", "Time to answer over HTTP", Value::Timer(counts.http.read().into(), 1.0)),
            ("series_folded_total", "Descriptors that got no series of their own", counter(&counts.series.folded)),
            ("log_lines_dropped_total", "Log lines lost to a slow reader", Value::Counter(logs::dropped())),
        ] {
            list.own(name, &[], help, value);
        }
        list.own("build_info", &[("version", env!("CARGO_PKG_VERSION"))], "The release", gauge(1));
        if limiter.lanes() > 0 {
            list.own("redis_up", &[], "Whether Redis answers in time", gauge(limiter.store_is_up()));
            list.own("redis_errors_total", &[], "Batches that failed", counter(&counts.store_errors));
            let times = Value::Timer(counts.store.read().into(), 1.0);
            list.own("redis_response_time_seconds", &[], "Time that Redis took over a batch", times);
        }
    }
}

/// Turns running totals into what has happened since the last look.
#[derive(Default)]
pub struct Deltas(HashMap<String, Value>);

impl Deltas {
    pub fn advance(&mut self, mut readings: Vec<Reading>) -> Vec<Reading> {
        let totals = readings.iter().map(|reading| (reading.stat.clone(), reading.value.clone())).collect();
        let earlier = std::mem::replace(&mut self.0, totals);
        for reading in &mut readings {
            match (&mut reading.value, earlier.get(&reading.stat)) {
                // A smaller total belongs to a rule that was removed and has come back.
                (Value::Counter(now), Some(&Value::Counter(then))) => *now = now.checked_sub(then).unwrap_or(*now),
                (Value::Timer(now, _), Some(Value::Timer(then, _))) => {
                    for (now, then) in now.iter_mut().zip(then.iter()) {
                        *now = Bucket { count: now.count - then.count, nanos: now.nanos.wrapping_sub(then.nanos) };
                    }
                }
                _ => {}
            }
        }
        readings
    }
}
