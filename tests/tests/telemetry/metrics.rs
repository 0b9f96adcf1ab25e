//! What is counted.

use ration_proto::rls::{RateLimitDescriptor, RateLimitUnit};
use ration_tests::load::{Keys, Load};
use ration_tests::{Ration, Redis, descriptor, eventually, eventually_eq, overridden, request, request_of, weighted};

use crate::page::{Page, assert_hits, assert_series};
use crate::{SHOP, shop};

const TOTAL_HITS: &str = "ratelimit_service_rate_limit_total_hits{";

fn send(ration: &Ration, descriptor: RateLimitDescriptor) {
    ration.decide(&request_of("shop", [descriptor]));
}

#[test]
fn single_hits_are_counted_as_the_reference_counts_them() {
    let ration = shop().start();
    for entries in ["user=al", "trial=al", "staff=al", "nothing=here"] {
        ration.admitted("shop", entries, 13);
    }
    ration.hit("sh0p", "user=al");
    ration.client().try_decide(&request("", &["user=al"])).unwrap_err();

    assert_hits(&ration, r#"key1="user""#, [13, 10, 2, 3]);
    assert_hits(&ration, r#"key1="trial""#, [13, 2, 1, 11]);
    for (series, count) in [
        (r#"ratelimit_service_rate_limit_shadow_mode{domain="shop",key1="trial"}"#, 11),
        (r#"ration_requests_total{domain="shop",result="allowed"}"#, 49),
        (r#"ration_requests_total{domain="shop",result="denied"}"#, 3),
        (r#"ration_unmatched_descriptors_total{domain="shop"}"#, 13),
        (r#"ration_unmatched_descriptors_total{domain="_unknown"}"#, 1),
        ("ratelimit_service_rate_limit_sh0p_domain_not_found", 1),
        (r#"ratelimit_service_should_rate_limit_error{err_type="service_error"}"#, 1),
        (r#"ratelimit_service_total_requests{grpc_method="ShouldRateLimit"}"#, 54),
        (r#"ratelimit_service_response_time_seconds_bucket{grpc_method="ShouldRateLimit",le="+Inf"}"#, 54),
    ] {
        assert_series(&ration, series, count);
    }
    assert!(!Page::of(&ration).0.contains("staff"));
}

#[test]
fn a_weighted_hit_is_split_at_the_threshold_and_the_limit() {
    let ration = shop().env("NEAR_LIMIT_RATIO", 0.5).start();
    [7, 0, 5, 4].into_iter().for_each(|cost| send(&ration, weighted("user=al", cost)));
    send(&ration, RateLimitDescriptor { is_negative_hits: true, ..weighted("user=al", 3) });
    assert_hits(&ration, r#"key1="user""#, [16, 7, 5, 6]);
    assert_series(&ration, r#"ratelimit_service_rate_limit_total_negative_hits{domain="shop",key1="user"}"#, 3);
}

#[test]
fn a_list_of_limits_counts_each_hit_once_against_the_tightest() {
    let limits = "[{unit: day, requests_per_unit: 100}, {unit: hour, requests_per_unit: 5}]";
    let ration = shop().config(format!("domain: shop\ndescriptors: [{{key: user, rate_limits: {limits}}}]")).start();
    ration.admitted("shop", "user=al", 7);
    assert_hits(&ration, r#"key1="user""#, [7, 5, 1, 2]);
}

#[test]
fn global_shadow_mode_counts_the_calls_it_lets_through() {
    let ration = shop().env("SHADOW_MODE", true).start();
    assert_eq!(ration.admitted("shop", "user=al", 12), 12);
    assert_series(&ration, "ratelimit_service_global_shadow_mode", 2);
    assert_series(&ration, r#"ration_requests_total{domain="shop",result="shadowed"}"#, 2);
    assert_series(&ration, r#"ration_requests_total{domain="shop",result="denied"}"#, 0);
}

#[test]
fn totals_outlive_a_reload_even_of_a_rule_that_is_summed_with_others() {
    let ration = shop().start();
    ration.admitted("shop", "plan=free,path=/,verb=GET", 2);
    ration.admitted("shop", "plan=free,path=/,verb=PUT", 3);
    let version =
        || Page::of(&ration).0.lines().find(|line| line.starts_with("ration_config_info")).unwrap().to_owned();
    let first = version();

    ration.write_config("domain: [");
    assert_series(&ration, "ratelimit_service_config_load_error", 1);
    assert_series(&ration, "ration_config_stale", 1);
    ration.write_config(SHOP.replace("PUT", "POST"));
    assert_series(&ration, "ratelimit_service_config_load_success", 2);
    assert_series(&ration, "ration_config_stale", 0);
    assert_ne!(version(), first);

    ration.hit("shop", "plan=free,path=/,verb=GET");
    assert_hits(&ration, r#"key1="plan_free",key2="path""#, [6, 6, 0, 0]);
}

#[test]
fn callers_values_stay_inside_their_label() {
    let ration = shop().start();
    ration.hit("shop", "ip=10.1.2.3");
    ration.hit("shop", "ip=a\"} 1\nforged{b\\");
    ration.hit("shop", &format!("ip={}", "x".repeat(60_000)));
    send(&ration, overridden("tenant=acme", 5, RateLimitUnit::Hour));
    for labels in [r#"key1="ip_10_1_2_3""#, r#"key1="ip_a\"} 1_forged{b\\""#, r#"key1="ip""#, r#"key1="tenant_acme""#] {
        assert_hits(&ration, labels, [1, 1, 0, 0]);
    }
}

#[test]
fn series_stay_under_the_cap_and_no_hit_is_lost() {
    let ration = shop().env("METRICS_MAX_SERIES", 30).start();
    for value in 0..100 {
        ration.hit("shop", &format!("ip={value}"));
        send(&ration, overridden(&format!("tenant={value}"), 5, RateLimitUnit::Hour));
        ration.hit(&format!("unknown{value}"), "user=al");
    }
    ration.hit("shop", "user=al");
    assert_hits(&ration, r#"key1="user""#, [1, 1, 0, 0]);
    let page = Page::of(&ration);
    let hits = page.all(TOTAL_HITS);
    assert!((25..=30).contains(&hits.len()), "{}", page.0);
    assert_eq!(hits.iter().sum::<f64>(), 201.0);
    assert_eq!(page.all("ratelimit_service_rate_limit_unknown").len(), 50);
    assert_eq!(page.get(r#"ration_unmatched_descriptors_total{domain="_unknown"}"#), Some(100.0));
}

#[test]
fn more_rules_than_the_cap_all_keep_their_series() {
    let rule = |value| format!("- {{key: k, value: v{value}, rate_limit: {{unit: hour, requests_per_unit: 9}}}}\n");
    let ration =
        shop().config(format!("domain: shop\ndescriptors:\n{}", (0..2100).map(rule).collect::<String>())).start();
    let all: Vec<_> = (0..2100).map(|value| descriptor(&format!("k=v{value}"))).collect();
    for descriptors in all.chunks(100) {
        ration.decide(&request_of("shop", descriptors.to_vec()));
    }
    assert_eq!(Page::of(&ration).all(TOTAL_HITS), [1.0; 2100]);
}

#[test]
#[ignore = "slow without optimization; `.ci/long prometheus` runs it"]
fn a_million_distinct_values_leave_the_series_at_the_cap() {
    const CALLS: u64 = 10_000;
    let values: Vec<_> = (0..100).map(|place| format!("ip={place}-{{}}")).collect();
    let values: Vec<_> = values.iter().map(String::as_str).collect();
    let config = "domain: shop\ndescriptors: [{key: ip, detailed_metric: true, rate_limit: {unit: second, requests_per_unit: 9}}]";
    let ration = shop().config(config).start();
    let (keys, duration) = (Keys::always_new(), std::time::Duration::from_secs(300));
    let tally = Load { calls: CALLS, keys, duration, in_flight: 2, ..Load::new([ration.grpc], "shop", &values) }.run();
    assert_eq!(tally.admitted(), CALLS);
    send(&ration, overridden("tenant=acme", 5, RateLimitUnit::Hour));
    let hits = Page::of(&ration).all(TOTAL_HITS);
    assert_eq!((hits.len(), hits.iter().sum::<f64>()), (2000, 1_000_001.0));
}

#[test]
fn redis_and_its_outage_show() {
    let mut redis = Redis::start();
    let ration = shop().redis(&redis).start_fleet(1).remove(0);
    ration.hit("shop", "user=al");
    assert_series(&ration, "ration_redis_up", 1);
    assert_series(&ration, "ration_decisions_waited_total", 1);
    assert_series(&ration, "ration_counters", 1);
    assert!(Page::of(&ration).get("ration_redis_response_time_seconds_count") >= Some(1.0));

    redis.kill();
    ration.hit("shop", "user=bo");
    assert_series(&ration, "ration_redis_up", 0);
    assert_series(&ration, "ration_decisions_outage_total", 1);
    eventually("an error is counted", || Page::of(&ration).get("ration_redis_errors_total") >= Some(1.0));
    eventually_eq(|| Page::of(&ration).get("ration_decisions_total"), Some(2.0));
}
