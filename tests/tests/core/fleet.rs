//! Replicas that share one Redis.

use ration_tests::fleet::{retire, sum};
use ration_tests::load::{Keys, Load, Tally};
use ration_tests::{Ration, RationBuilder, Redis, Verdict, clear_of_the_hour, eventually_eq, per_user};

/// Loads three replicas at once, then stops them and checks that Redis holds what they admitted.
fn burst(builder: RationBuilder, keys: u32, calls: u64, check: impl Fn(&Tally, &[Ration])) {
    clear_of_the_hour();
    let redis = Redis::start();
    let mut fleet = builder.redis(&redis).start_fleet(3);
    let load = Load::new(fleet.iter().map(|ration| ration.grpc), "shop", &["user={}"]);
    let tally = Load { calls, keys: Keys::uniform(keys), ..load }.run();
    assert_eq!((tally.admitted() + tally.denied(), tally.failed()), (calls, 0));
    check(&tally, &fleet);

    retire(&mut fleet);
    assert_eq!(redis.stored_totals().values().sum::<u64>(), tally.admitted());
}

#[test]
fn small_limits_are_exact_under_a_burst() {
    for (limit, keys) in [(5, 200), (100, 20)] {
        burst(per_user(limit), keys, 6000, |tally, _| {
            assert_eq!((tally.over_admitted(limit), tally.falsely_denied(limit)), (0, 0), "a limit of {limit}");
        });
    }
}

#[test]
fn a_leased_limit_is_never_passed_and_at_most_one_percent_goes_unused() {
    burst(per_user(10_000), 1, 15_000, |tally, _| {
        assert!((9900..=10_000).contains(&tally.admitted()), "{} admitted", tally.admitted());
    });
}

#[test]
fn an_overshoot_margin_is_not_passed() {
    burst(per_user(100).args(["--max-overshoot", "10%"]), 20, 6000, |tally, _| {
        assert_eq!((tally.over_admitted(110), tally.falsely_denied(99)), (0, 0));
    });
}

#[test]
fn with_unbounded_overshoot_no_call_waits_for_redis() {
    burst(per_user(100).env("MAX_OVERSHOOT", "unbounded"), 20, 6000, |_, fleet| {
        assert_eq!(sum(fleet, "decisions"), 6000);
        assert_eq!(sum(fleet, "waited"), 0);
    });
}

#[test]
fn remaining_is_exact_across_replicas_for_a_small_limit() {
    clear_of_the_hour();
    let redis = Redis::start();
    let fleet = per_user(6).args(["--redis", &redis.url()]).start_fleet(3);
    for (remaining, ration) in (0..6).rev().zip(fleet.iter().cycle()) {
        assert_eq!(ration.hit("shop", "user=al").remaining(), [remaining]);
    }
    assert!(fleet.iter().all(|ration| !ration.hit("shop", "user=al").allowed()));
}

#[test]
fn a_key_prefix_keeps_fleets_apart() {
    clear_of_the_hour();
    let redis = Redis::start();
    for prefix in ["blue:", "green:"] {
        let ration = per_user(2).redis(&redis).env("CACHE_KEY_PREFIX", prefix).start();
        assert_eq!(ration.admitted("shop", "user=al", 3), 2);
    }
    let keys: Vec<String> = redis.query(&["KEYS", "*"]);
    assert!(keys.iter().all(|key| key.starts_with("blue:") || key.starts_with("green:")), "{keys:?}");
}

#[test]
fn every_key_expires_and_a_read_creates_none() {
    clear_of_the_hour();
    let redis = Redis::start();
    let ration = per_user(2).redis(&redis).start();
    assert_eq!(ration.left("shop", "user=bo"), 2);
    assert!(ration.hit("shop", "user=al").allowed());
    eventually_eq(|| redis.stored_totals(), [("shop:user=al:f3600".into(), 1)].into());
    for key in redis.query::<Vec<String>>(&["KEYS", "*"]) {
        assert!((1..=3700).contains(&redis.query::<i64>(&["TTL", &key])), "{key}");
    }
}

#[test]
fn without_redis_it_says_that_counts_are_its_own() {
    per_user(1).start().wait_for_log("this process");
}
