//! One bucket of one proxy: its demand, its share of the fleet's, and what that entitles it to.

use std::time::Duration;

use ration_proto::envoy::rlqs::rate_limit_quota_usage_reports::BucketQuotaUsage;
use tokio::time::Instant;

use super::REPORT_PERIOD;
use super::gauge::{self, Gauge};
use super::grant::{Grant, is_budget, steady_rate};
use crate::decision::Decider;
use crate::limiter::{Ask, Charge, OnStoreFailure, Role};

const ABANDON_AFTER: Duration = Duration::from_secs(60);
/// Envoy admits a new bucket's first request unasked, so a spent one is kept for longer.
const ABANDON_SPENT_AFTER: Duration = Duration::from_secs(3600);
/// A shorter span says too little about a rate.
const SHORTEST_SAMPLE: Duration = Duration::from_secs(1);
/// Demand is summed in these parts of a request a second.
const DEMAND_SCALE: f64 = 100.0;
/// Idle proxies together claim at most this part of a limit, so that their first requests find tokens.
const IDLE_CLAIM: f64 = 0.05;
/// The others learn of a rise in demand only at their next reports, so a share rises by steps.
const FASTEST_GROWTH: f64 = 2.0;

pub struct Bucket {
    pub reported: Instant,
    pub demand: Gauge,
    /// Whether it will be known again at its next report.
    is_remembered: bool,
    active: Instant,
    /// When the present sample of its demand began, and the requests since.
    sample: Option<(Instant, u64)>,
    share: Option<f64>,
    grant: Grant,
    /// What it has admitted since the store last answered.
    admitted_alone: u64,
}

impl Bucket {
    pub fn new(is_remembered: bool) -> Self {
        let now = Instant::now();
        Self {
            reported: now,
            demand: Gauge::default(),
            is_remembered,
            active: now,
            sample: None,
            share: None,
            grant: Grant::Everything,
            admitted_alone: 0,
        }
    }

    /// Counts a report against `limits`, and says what the proxy may admit next. None abandons the bucket.
    pub async fn renew(
        &mut self,
        decider: &Decider,
        usage: &BucketQuotaUsage,
        limits: &[Ask],
        proxies: u64,
    ) -> Option<Grant> {
        self.reported = Instant::now();
        let requests = usage.num_requests_allowed.saturating_add(usage.num_requests_denied);
        if requests > 0 {
            self.active = self.reported;
        } else if self.is_due_to_be_abandoned() {
            self.demand.clear(decider).await;
            return None;
        }
        let budgets = limits.iter().filter(|ask| is_budget(&ask.limit) && usage.num_requests_allowed > 0);
        let charges =
            budgets.map(|ask| gauge::write(ask.name.clone(), ask.limit, usage.num_requests_allowed, Charge::Always));
        resolve(decider, charges.collect()).await;

        let enforced: Vec<_> = limits.iter().filter(|ask| ask.role != Role::Advisory).collect();
        let rate = self.measure(requests, usage);
        let grant = match enforced.first() {
            None => Grant::Everything,
            Some(_) if enforced.iter().any(|ask| ask.limit.max == 0) => Grant::Nothing,
            Some(_) => {
                let (share, is_agreed) = self.claim(decider, &enforced, rate, proxies as f64).await;
                self.entitlement(decider, &enforced, share, is_agreed, usage.num_requests_allowed).await
            }
        };
        if !grant.is_close_to(self.grant) {
            self.grant = grant;
        }
        Some(self.grant)
    }

    fn is_due_to_be_abandoned(&self) -> bool {
        let patience = if self.grant == Grant::Nothing { ABANDON_SPENT_AFTER } else { ABANDON_AFTER };
        !self.is_remembered || self.reported - self.active >= patience
    }

    /// Requests a second, if enough time has passed to tell.
    fn measure(&mut self, requests: u64, usage: &BucketQuotaUsage) -> Option<f64> {
        let Some((began, earlier)) = self.sample.replace((self.reported, 0)) else {
            // Only a bucket that comes from an earlier stream has a past. Envoy rounds its length down.
            let seconds = usage.time_elapsed.map(|elapsed| elapsed.seconds).filter(|&seconds| seconds > 0)?;
            return Some(requests as f64 / (seconds as f64 + 0.5));
        };
        let (span, requests) = (self.reported - began, earlier.saturating_add(requests));
        if span < SHORTEST_SAMPLE {
            self.sample = Some((began, requests));
            return None;
        }
        Some(requests as f64 / span.as_secs_f64())
    }

    /// Its part of the fleet's demand, and whether the store took part in working that out.
    async fn claim(&mut self, decider: &Decider, limits: &[&Ask], rate: Option<f64>, proxies: f64) -> (f64, bool) {
        let equal = 1.0 / proxies;
        if !self.is_remembered || (rate.is_none() && self.share.is_some()) {
            return (self.share.unwrap_or(equal), decider.limiter.store_is_up());
        }
        let tightest = limits.iter().map(|ask| steady_rate(&ask.limit)).fold(f64::MAX, f64::min);
        let least = (IDLE_CLAIM * tightest * equal).max(1.0 / REPORT_PERIOD.as_secs_f64());
        let own = u64::from((rate.unwrap_or(0.0).max(least) * DEMAND_SCALE) as u32);
        self.demand.set(decider, limits[0].name.hidden_companion("demand"), own).await;
        let total = self.demand.total(decider).await;
        let share = match (total, rate, self.share) {
            // Alone, a replica would take its own proxies for the whole fleet.
            (None, _, before) => before.unwrap_or(equal),
            (_, None, _) => equal,
            (Some(total), ..) if total <= own => 1.0,
            (Some(total), _, before) => {
                (own as f64 / total as f64).min(before.map_or(1.0, |before| (FASTEST_GROWTH * before).max(equal)))
            }
        };
        (*self.share.insert(share), total.is_some())
    }

    async fn entitlement(
        &mut self,
        decider: &Decider,
        limits: &[&Ask],
        share: f64,
        is_agreed: bool,
        admitted: u64,
    ) -> Grant {
        if !is_agreed && limits.iter().any(|ask| ask.limit.on_store_failure == OnStoreFailure::Deny) {
            return Grant::Nothing;
        }
        self.admitted_alone = if is_agreed { 0 } else { self.admitted_alone.saturating_add(admitted) };
        let (budgets, rates): (Vec<&Ask>, Vec<&Ask>) = limits.iter().partition(|ask| is_budget(&ask.limit));
        let counts =
            resolve(decider, budgets.iter().map(|ask| gauge::read(ask.name.clone(), ask.limit)).collect()).await;
        let of_budget = |count: &Ask| {
            // Without the store, the other proxies are taken to have spent their shares as fast as this one.
            let unseen = self.admitted_alone.min(count.outcome.used) as f64 * (1.0 / share - 1.0);
            let remaining = if count.fits() { f64::from(count.remaining()) - unseen } else { 0.0 };
            Grant::of_budget(&count.limit, remaining, share)
        };
        let of_rates = rates.iter().map(|ask| Grant::of_rate(&ask.limit, share));
        counts.iter().map(of_budget).chain(of_rates).fold(Grant::Everything, Grant::and)
    }
}

async fn resolve(decider: &Decider, asks: Vec<Ask>) -> Vec<Ask> {
    if asks.is_empty() { asks } else { decider.resolve_patiently(asks).await }
}
