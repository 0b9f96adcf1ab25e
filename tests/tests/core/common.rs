//! What several topics share.

use ration_proto::rls::{RateLimitDescriptor, RateLimitOverride, RateLimitRequest, RateLimitUnit};
use ration_tests::{Ration, descriptor};

/// A request in the domain `shop`.
pub fn shop(descriptors: impl IntoIterator<Item = RateLimitDescriptor>) -> RateLimitRequest {
    RateLimitRequest { domain: "shop".into(), descriptors: descriptors.into_iter().collect(), hits_addend: 0 }
}

pub fn costing(entries: &str, cost: u64) -> RateLimitDescriptor {
    RateLimitDescriptor { hits_addend: Some(cost.into()), ..descriptor(entries) }
}

pub fn overridden(entries: &str, requests_per_unit: u32, unit: RateLimitUnit) -> RateLimitDescriptor {
    let limit = RateLimitOverride { requests_per_unit, unit: unit.into(), unit_multiplier: None };
    RateLimitDescriptor { limit: Some(limit), ..descriptor(entries) }
}

/// What is left for a descriptor in `shop`, read without spending.
pub fn left(ration: &Ration, entries: &str) -> u32 {
    ration.decide(&shop([costing(entries, 0)])).statuses[0].limit_remaining
}
