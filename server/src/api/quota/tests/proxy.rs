//! Envoy's quota filter as version 1.40 behaves, with one bucket under an even load.

use std::time::Duration;

use ration_proto::envoy::rlqs::BucketId;
use ration_proto::envoy::rlqs::rate_limit_quota_response::bucket_action::BucketAction as Action;
use ration_proto::envoy::rlqs::rate_limit_quota_usage_reports::BucketQuotaUsage;
use ration_proto::envoy::rlqs::rate_limit_strategy::{BlanketRule, Strategy};

use crate::api::quota::session::Session;

const TICKS_A_SECOND: u64 = 20;
const TICKS_A_REPORT: u64 = 5 * TICKS_A_SECOND;

pub fn usage(bucket: &str, allowed: u64, denied: u64) -> BucketQuotaUsage {
    let (key, value) = bucket.split_once('=').unwrap();
    BucketQuotaUsage {
        bucket_id: Some(BucketId { bucket: vec![ration_proto::Entry::new(key, value)] }),
        time_elapsed: None,
        num_requests_allowed: allowed,
        num_requests_denied: denied,
    }
}

pub struct Proxy<'d> {
    pub session: Session<'d>,
    /// Requests a second.
    pub load: f64,
    ticks: u64,
    /// The part of a request that the load has built up, in ticks.
    due: f64,
    strategy: Option<Strategy>,
    tokens: f64,
    allowed: u64,
    denied: u64,
}

/// What each proxy admits in the next `seconds`. Their reports are out of step.
pub async fn run(fleet: &mut [Proxy<'_>], seconds: u64) -> Vec<u64> {
    let mut admitted = vec![0; fleet.len()];
    for _ in 0..seconds * TICKS_A_SECOND {
        for (index, proxy) in fleet.iter_mut().enumerate() {
            admitted[index] += proxy.tick(37 * index as u64 % TICKS_A_REPORT).await;
        }
        tokio::time::advance(Duration::from_secs(1) / TICKS_A_SECOND as u32).await;
    }
    admitted
}

impl<'d> Proxy<'d> {
    pub fn new(session: Session<'d>, load: f64) -> Self {
        Self { session, load, ticks: 0, due: 0.0, strategy: None, tokens: 0.0, allowed: 0, denied: 0 }
    }

    async fn tick(&mut self, phase: u64) -> u64 {
        self.due += self.load;
        let requests = (self.due / TICKS_A_SECOND as f64) as u64;
        self.due -= (requests * TICKS_A_SECOND) as f64;
        let admitted = match &self.strategy {
            None => requests.min(1),
            Some(Strategy::BlanketRule(rule)) if *rule == BlanketRule::DenyAll as i32 => 0,
            Some(Strategy::BlanketRule(_)) => requests,
            Some(Strategy::TokenBucket(bucket)) => {
                let rate =
                    f64::from(bucket.tokens_per_fill.unwrap().value) / bucket.fill_interval.unwrap().seconds as f64;
                self.tokens = (self.tokens + rate / TICKS_A_SECOND as f64).min(bucket.max_tokens.into());
                let admitted = requests.min(self.tokens as u64);
                self.tokens -= admitted as f64;
                admitted
            }
        };
        (self.allowed, self.denied) = (self.allowed + admitted, self.denied + requests - admitted);
        let is_report_due = self.ticks % TICKS_A_REPORT == phase;
        self.ticks += 1;
        if if self.strategy.is_some() { is_report_due } else { requests > 0 } {
            self.report().await;
        } else if is_report_due {
            self.session.upkeep().await;
        }
        admitted
    }

    async fn report(&mut self) {
        self.session.upkeep().await;
        let report = usage("tenant=a", std::mem::take(&mut self.allowed), std::mem::take(&mut self.denied));
        let strategy = match self.session.answer(&[report]).await.remove(0).bucket_action.unwrap() {
            Action::QuotaAssignmentAction(assignment) => assignment.rate_limit_strategy.unwrap().strategy,
            Action::AbandonAction(_) => None,
        };
        match (&self.strategy, &strategy) {
            (old, new) if old == new => {}
            (Some(Strategy::TokenBucket(old)), Some(Strategy::TokenBucket(new))) => {
                self.tokens = (self.tokens / f64::from(old.max_tokens) * f64::from(new.max_tokens)).floor();
            }
            (_, Some(Strategy::TokenBucket(new))) => self.tokens = new.max_tokens.into(),
            _ => {}
        }
        self.strategy = strategy;
    }
}
