//! What a proxy may admit until its next report.

use std::time::Duration;

use ration_proto::envoy::rlqs::rate_limit_quota_response::bucket_action::QuotaAssignmentAction;
use ration_proto::envoy::rlqs::rate_limit_strategy::{BlanketRule, Strategy};
use ration_proto::envoy::rlqs::{RateLimitStrategy, TokenBucket};
use ration_proto::well_known;

use super::{LIFETIME, REPORT_PERIOD};
use crate::limiter::{Limit, Window};

/// Reports come too seldom to count a limit that renews in less time than this.
const SHORTEST_BUDGET: Duration = Duration::from_secs(60);
/// Of its share of a budget, a proxy may hold this part and gain as much again before it reports.
/// The rest covers what other proxies have admitted and not yet reported.
const PART_AT_RISK: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grant {
    Everything,
    Nothing,
    Tokens { capacity: f64, per_second: f64 },
}

/// What a limit admits each second in the long run.
pub fn steady_rate(limit: &Limit) -> f64 {
    let amount = if let Window::Bucket { tokens, .. } = limit.window { tokens.get() } else { limit.max };
    f64::from(amount) / f64::from(limit.window.seconds())
}

/// Whether a limit is counted and what is left of it shared out, rather than shared as a rate.
pub fn is_budget(limit: &Limit) -> bool {
    limit.max > 0 && (f64::from(limit.max) / steady_rate(limit)).round() >= SHORTEST_BUDGET.as_secs_f64()
}

impl Grant {
    pub fn of_rate(limit: &Limit, share: f64) -> Self {
        if limit.max == 0 {
            return Self::Nothing;
        }
        let max = f64::from(limit.max);
        // A bucket of one token stops filling until the next request comes, and so falls short of its rate.
        Self::Tokens { capacity: (share * max).max(2.0).min(max), per_second: share * steady_rate(limit) }
    }

    pub fn of_budget(limit: &Limit, remaining: f64, share: f64) -> Self {
        if remaining < 1.0 {
            return Self::Nothing;
        }
        let all_at_once = share * remaining / REPORT_PERIOD.as_secs_f64();
        // Parts of what is left would never use it up, nor keep pace with a sliding window.
        let steady = (share * steady_rate(limit)).min(all_at_once);
        Self::Tokens { capacity: PART_AT_RISK * share * remaining, per_second: steady.max(PART_AT_RISK * all_at_once) }
    }

    /// What both allow.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, _) | (_, Self::Nothing) => Self::Nothing,
            (Self::Everything, grant) | (grant, Self::Everything) => grant,
            (Self::Tokens { capacity: a, per_second: b }, Self::Tokens { capacity, per_second }) => {
                Self::Tokens { capacity: capacity.min(a), per_second: per_second.min(b) }
            }
        }
    }

    /// Envoy drops a bucket's part of a token at each change, which would starve a slow one.
    pub fn is_close_to(self, other: Self) -> bool {
        let (Self::Tokens { capacity: a, per_second: b }, Self::Tokens { capacity, per_second }) = (self, other) else {
            return false;
        };
        let half_a_token = 0.5 / REPORT_PERIOD.as_secs_f64();
        (capacity - a).abs() <= (0.01 * capacity).max(0.5)
            && (per_second - b).abs() <= half_a_token.clamp(0.01 * per_second, 0.25 * per_second)
    }

    pub fn assignment(self) -> QuotaAssignmentAction {
        let strategy = match self {
            Self::Everything => Strategy::BlanketRule(BlanketRule::AllowAll.into()),
            Self::Nothing => Strategy::BlanketRule(BlanketRule::DenyAll.into()),
            Self::Tokens { capacity, per_second } => {
                // Envoy takes whole seconds and whole tokens, and fills smoothly however long the interval.
                let is_precise = |&seconds: &u32| per_second * f64::from(seconds) >= 1000.0;
                let seconds = [1, 1000, 1_000_000].into_iter().find(is_precise).unwrap_or(1_000_000_000);
                Strategy::TokenBucket(TokenBucket {
                    max_tokens: (capacity.ceil() as u32).max(1),
                    tokens_per_fill: Some(((per_second * f64::from(seconds)).round() as u32).max(1).into()),
                    fill_interval: Some(well_known::Duration { seconds: seconds.into(), nanos: 0 }),
                })
            }
        };
        QuotaAssignmentAction {
            assignment_time_to_live: Some(LIFETIME.into()),
            rate_limit_strategy: Some(RateLimitStrategy { strategy: Some(strategy) }),
        }
    }
}
