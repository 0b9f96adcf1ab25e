//! What a denied request pays, by default and under the settings of `envoyproxy/ratelimit`.

use std::thread;

use ration_proto::rls::{RateLimitRequest, RateLimitUnit};
use ration_tests::{
    Ration, RationBuilder, Verdict, descriptor, eventually_eq, in_both_stores, overridden, request, request_of,
    weighted,
};

const STOP_WHEN_OVER: &str = "STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT";

fn builder() -> RationBuilder {
    Ration::builder().config(
        "
domain: shop
descriptors:
- {key: user, rate_limit: {name: user, unit: hour, requests_per_unit: 2}}
- {key: org, rate_limit: {unit: hour, requests_per_unit: 10}}
- {key: trial, shadow_mode: true, rate_limit: {unit: hour, requests_per_unit: 1}}
- {key: small_pool, quota_mode: true, rate_limit: {unit: hour, requests_per_unit: 1}}
- {key: large_pool, quota_mode: true, rate_limit: {unit: hour, requests_per_unit: 50}}
- {key: vip, rate_limit: {unit: hour, requests_per_unit: 3, replaces: [{name: user}]}}
",
    )
}

fn admitted(ration: &Ration, descriptors: &[&str], calls: usize) -> usize {
    (0..calls).filter(|_| ration.decide(&request("shop", descriptors)).allowed()).count()
}

#[test]
fn by_default_a_denied_request_pays_on_no_counter() {
    in_both_stores(builder(), |ration| {
        assert_eq!(admitted(ration, &["org=acme", "user=al"], 8), 2);
        assert_eq!(
            ration.decide(&request_of("shop", [overridden("user=al", 5, RateLimitUnit::Hour)])).remaining(),
            [2]
        );
        assert_eq!(admitted(ration, &["org=acme"], 12), 8);
    });
}

#[test]
fn a_repeated_descriptor_passes_whole_or_pays_nothing() {
    in_both_stores(builder(), |ration| {
        assert_eq!(admitted(ration, &["user=al"; 3], 1), 0);
        assert_eq!(admitted(ration, &["user=al"; 2], 2), 1);
    });
}

#[test]
fn a_stated_weight_is_charged_even_past_the_limit() {
    in_both_stores(builder(), |ration| {
        let on_descriptor = request_of("shop", [weighted("org=a", 6)]);
        let on_request = RateLimitRequest { hits_addend: 6, ..request_of("shop", [descriptor("org=b")]) };
        for (weighted, org) in [(on_descriptor, "org=a"), (on_request, "org=b")] {
            assert_eq!([(); 2].map(|()| ration.decide(&weighted).allowed()), [true, false]);
            assert!(!ration.hit("shop", org).allowed(), "{org}");
        }
    });
}

#[test]
fn a_request_weight_of_one_is_a_plain_hit() {
    in_both_stores(builder(), |ration| {
        let hit = RateLimitRequest { hits_addend: 1, ..request("shop", &["org=acme", "user=al"]) };
        assert_eq!([(); 4].map(|()| ration.decide(&hit).allowed()), [true, true, false, false]);
        eventually_eq(|| ration.left("shop", "org=acme"), 8);
    });
}

#[test]
fn a_spent_shadow_rule_or_quota_member_does_not_stop_other_counters() {
    for builder in [builder(), builder().env(STOP_WHEN_OVER, true)] {
        in_both_stores(builder, |ration| {
            assert_eq!(admitted(ration, &["trial=t", "org=a"], 15), 10);
            assert_eq!(admitted(ration, &["small_pool=p", "large_pool=p", "org=b"], 15), 10);
        });
    }
}

#[test]
fn the_stop_option_decides_on_the_counts_it_charges() {
    in_both_stores(builder().env(STOP_WHEN_OVER, true), |ration| {
        assert_eq!(admitted(ration, &["user=bo"; 3], 1), 0);

        let callers = thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(|| admitted(ration, &["org=acme", "user=al"], 3))).map(|c| c.join().unwrap())
        });
        assert_eq!(callers.iter().sum::<usize>(), 2);
        eventually_eq(|| ration.left("shop", "org=acme"), 8);
    });
}

#[test]
fn under_global_quota_mode_only_live_limits_keep_a_request_open() {
    in_both_stores(builder().env("QUOTA_MODE", true), |ration| {
        assert_eq!(admitted(ration, &["user=al", "unknown=x"], 6), 2);
        assert_eq!(admitted(ration, &["user=bo", "vip=bo"], 6), 3);
    });
}

#[test]
fn a_raised_limit_ends_a_remembered_denial() {
    in_both_stores(builder().env(STOP_WHEN_OVER, false).env("LOCAL_CACHE_SIZE_IN_BYTES", 1 << 20), |ration| {
        assert_eq!(admitted(ration, &["user=al"], 4), 2);
        assert!(ration.decide(&request_of("shop", [overridden("user=al", 50, RateLimitUnit::Hour)])).allowed());
    });
}
