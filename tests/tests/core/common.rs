//! What several topics share.

use ration_proto::rls::{RateLimitDescriptor, RateLimitOverride, RateLimitRequest, RateLimitUnit};
use ration_tests::{Ration, RationBuilder, Redis, clear_of_the_hour, descriptor, fixed_window};

/// In the domain `shop`, each `user` has `limit` an hour.
pub fn per_user(limit: u64) -> RationBuilder {
    Ration::builder().config(fixed_window("shop", "user", limit, "hour"))
}

/// Runs `check` on a fresh replica that counts in memory, then on one that counts in Redis.
pub fn in_both_stores(builder: RationBuilder, check: impl Fn(&Ration)) {
    for redis in [None, Some(Redis::start())] {
        println!("counting in {}", if redis.is_some() { "Redis" } else { "memory" });
        clear_of_the_hour();
        check(&start(&builder, redis.as_ref()));
    }
}

pub fn start(builder: &RationBuilder, redis: Option<&Redis>) -> Ration {
    redis.map_or_else(|| builder.start(), |redis| builder.clone().redis(redis).start())
}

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
