//! Everything that is counted, in atomics that a call reaches without a look-up.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;

use super::hits::Hits;
use super::series::{Calls, Registry, Series};
use super::timer::Timer;
use crate::decision::{Decision, Descriptor, Intent, Request, Status, Verdict};
use crate::rules::{Domain, Rule, Rules, sanitize_stat_path};

/// More than the server has.
const MAX_METHODS: usize = 16;
/// The reference gives each unknown domain a metric of its own, so they are held far below the cap.
const MAX_UNKNOWN_DOMAINS: usize = 50;
const MAX_UNKNOWN_DOMAIN_BYTES: usize = 128;
/// The level under a domain at which overrides are counted once the cap is reached.
const OVERFLOW: &str = "_overflow";

pub struct Counts {
    near_ratio: f32,
    pub series: Registry,
    methods: [OnceLock<(&'static str, Timer)>; MAX_METHODS],
    pub health_checks: AtomicU64,
    pub http: Timer,
    pub config: Mutex<Config>,
    pub config_loads: AtomicU64,
    pub config_errors: AtomicU64,
    pub config_is_stale: AtomicBool,
    /// For every domain that is not configured, together.
    pub strays: DomainTotals,
    pub unknown_domains: DashMap<String, AtomicU64>,
    pub refused_requests: AtomicU64,
    pub globally_shadowed: AtomicU64,
    pub store: Timer,
    pub store_errors: AtomicU64,
    pub store_recent_nanos: AtomicU64,
}

/// What is known of the configuration in force.
#[derive(Clone, Default)]
pub struct Config {
    pub version: String,
    pub rules: usize,
    pub domains: Arc<BTreeMap<String, Arc<DomainTotals>>>,
}

#[derive(Default)]
pub struct DomainTotals {
    pub calls: Calls,
    pub unmatched: AtomicU64,
}

/// Kept in [`Domain::counts`].
struct DomainSlot {
    totals: Arc<DomainTotals>,
    overflow: Arc<Series>,
    /// By [`Rule::index`]. A branch has none.
    rules: Vec<Option<RuleSlot>>,
}

struct RuleSlot {
    series: Arc<Series>,
    is_detailed: bool,
}

impl DomainSlot {
    fn of(domain: &Domain) -> Option<&Self> {
        domain.counts.get()?.downcast_ref()
    }

    fn rule(&self, rule: &Rule) -> Option<&RuleSlot> {
        self.rules.get(rule.index as usize)?.as_ref()
    }
}

/// The series of a rule that is, or has been, in force.
pub fn series_of<'d>(domain: &'d Domain, rule: &Rule) -> Option<&'d Series> {
    Some(&DomainSlot::of(domain)?.rule(rule)?.series)
}

impl Counts {
    pub fn new(max_series: usize, near_ratio: f32) -> Self {
        Self {
            near_ratio,
            series: Registry::new(max_series),
            methods: Default::default(),
            health_checks: 0.into(),
            http: Timer::default(),
            config: Mutex::default(),
            config_loads: 0.into(),
            config_errors: 0.into(),
            config_is_stale: false.into(),
            strays: DomainTotals::default(),
            unknown_domains: DashMap::new(),
            refused_requests: 0.into(),
            globally_shadowed: 0.into(),
            store: Timer::default(),
            store_errors: 0.into(),
            store_recent_nanos: 0.into(),
        }
    }

    #[inline]
    pub fn method(&self, name: &'static str) -> Option<&Timer> {
        let mut slots = self.methods.iter().map(|slot| slot.get_or_init(|| (name, Timer::default())));
        slots.find(|(known, _)| *known == name).map(|(_, timer)| timer)
    }

    pub fn methods(&self) -> impl Iterator<Item = &(&'static str, Timer)> {
        self.methods.iter().filter_map(OnceLock::get)
    }

    /// Gives new rules their counters, which carry on from those of the old.
    pub fn attach(&self, rules: &Rules) {
        let earlier = Arc::clone(&self.config.lock().domains);
        let (mut domains, mut paths) = (BTreeMap::new(), HashSet::new());
        let mut series = |path: String| {
            let series = self.series.configured(&path);
            paths.insert(Arc::clone(&series.path));
            series
        };
        for domain in rules.domains() {
            let totals = earlier.get(&domain.name).cloned().unwrap_or_default();
            domains.insert(domain.name.clone(), Arc::clone(&totals));
            let overflow = series(sanitize_stat_path(&format!("{}.{OVERFLOW}", domain.name)));
            let mut slot = |rule| RuleSlot {
                series: series(domain.stat_path(rule)),
                is_detailed: domain.has_detailed_stats(rule),
            };
            let rules = domain.rules().map(|rule| (!rule.is_branch).then(|| slot(rule))).collect();
            domain.counts.get_or_init(|| Box::new(DomainSlot { totals, overflow, rules }));
        }
        self.series.rebalance(&paths);
        *self.config.lock() =
            Config { version: rules.version.clone(), rules: rules.rule_count(), domains: domains.into() };
        self.config_loads.fetch_add(1, Relaxed);
        self.config_is_stale.store(false, Relaxed);
    }

    #[inline]
    pub fn decided(&self, request: &Request, decision: &Decision<'_>) {
        let Some((domain, slot)) = decision.domain.and_then(|domain| Some((domain, DomainSlot::of(domain)?))) else {
            return self.unknown_domain(request);
        };
        let mut is_attempt = false;
        for (descriptor, status) in request.descriptors.iter().zip(&decision.statuses) {
            let rule = status.rule.and_then(|rule| Some((rule, slot.rule(rule)?)));
            if rule.is_none() && descriptor.limit.is_none() {
                slot.totals.unmatched.fetch_add(1, Relaxed);
            }
            if descriptor.intent.is_attempt() {
                is_attempt = true;
                rule.inspect(|(_, rule)| rule.series.calls.add(decision, status.verdict));
            }
            self.count_hits(domain, slot, rule, descriptor, status);
        }
        if is_attempt {
            slot.totals.calls.add(decision, Verdict::Over);
        }
        if decision.shadowed {
            self.globally_shadowed.fetch_add(1, Relaxed);
        }
    }

    #[inline]
    fn count_hits(
        &self,
        domain: &Domain,
        slot: &DomainSlot,
        rule: Option<(&Rule, &RuleSlot)>,
        descriptor: &Descriptor,
        status: &Status<'_>,
    ) {
        let Some(binding) = &status.binding else { return };
        if descriptor.cost == 0 || descriptor.intent == Intent::Peek {
            return;
        }
        let count = |hits: &Hits| hits.add(descriptor, status.verdict, binding, self.near_ratio);
        match rule {
            Some((_, RuleSlot { series, is_detailed: false })) => count(&series.hits),
            Some((rule, RuleSlot { series, .. })) => {
                self.series.count(&domain.request_stat_path(rule, &descriptor.entries), series, count);
            }
            None => self.series.count(&override_path(domain, descriptor), &slot.overflow, count),
        }
    }

    #[cold]
    fn unknown_domain(&self, request: &Request) {
        let (name, descriptors) = (&request.domain, request.descriptors.len() as u64);
        self.strays.calls.allowed.fetch_add(1, Relaxed);
        self.strays.unmatched.fetch_add(descriptors, Relaxed);
        let is_known = self.unknown_domains.get(name).map(|count| count.fetch_add(descriptors, Relaxed)).is_some();
        if !is_known && name.len() <= MAX_UNKNOWN_DOMAIN_BYTES && self.unknown_domains.len() < MAX_UNKNOWN_DOMAINS {
            self.unknown_domains.entry(name.clone()).or_default().fetch_add(descriptors, Relaxed);
        }
    }

    pub fn batch_answered(&self, took: Duration) {
        self.store.record(took);
        let nanos = took.as_nanos() as u64;
        let recent = self.store_recent_nanos.load(Relaxed);
        self.store_recent_nanos.store(if recent == 0 { nanos } else { recent - recent / 8 + nanos / 8 }, Relaxed);
    }
}

impl Calls {
    #[inline]
    fn add(&self, decision: &Decision<'_>, verdict: Verdict) {
        let counter = match verdict {
            Verdict::Over if !decision.allowed => &self.denied,
            Verdict::Over if decision.shadowed => &self.shadowed,
            Verdict::OverInShadow => &self.shadowed,
            Verdict::Over | Verdict::Within => &self.allowed,
        };
        counter.fetch_add(1, Relaxed);
    }
}

fn override_path(domain: &Domain, descriptor: &Descriptor) -> String {
    let mut path = domain.name.clone();
    for entry in &descriptor.entries {
        let (key, value) = (String::from_utf8_lossy(&entry.key), String::from_utf8_lossy(&entry.value));
        let _ = write!(path, ".{key}{}{value}", if value.is_empty() { "" } else { "_" });
    }
    sanitize_stat_path(&path)
}
