//! Descriptors that look alike once joined into one string, and what a matched rule returns.

use ration_tests::{Ration, Verdict, fixed_window, in_both_stores, request};
use serde_json::json;

#[test]
fn distinct_descriptors_never_share_a_counter() {
    let nested = "
domain: shop
descriptors:
- {key: user, descriptors: [{key: app, rate_limit: {unit: hour, requests_per_unit: 1}}]}
";
    let builder = Ration::builder()
        .config(nested)
        .file("a.yaml", fixed_window("a", "b_c", 1, "hour"))
        .file("b.yaml", fixed_window("a_b", "c", 1, "hour"));
    in_both_stores(builder, |ration| {
        for (domain, descriptor) in [
            ("shop", "user=a_app_b,app=c"),
            ("shop", "user=a,app=b_app_c"),
            ("shop", "user=a:app=b,app=c"),
            ("shop", "user=a,app=b:app=c"),
            ("shop", "user=a,app=b%3Aapp%3Dc"),
            ("a", "b_c=d"),
            ("a_b", "c=d"),
        ] {
            assert_eq!(ration.admitted(domain, descriptor, 2), 1, "{descriptor}");
        }
    });
}

#[test]
fn keys_and_values_are_compared_apart() {
    let ration = Ration::start(
        "
domain: shop
descriptors:
- {key: user_id, rate_limit: {unit: hour, requests_per_unit: 10}}
- {key: path, value: '*', rate_limit: {unit: hour, requests_per_unit: 20}}
- {key: plan_gold, rate_limit: {unit: hour, requests_per_unit: 30}}
- {key: plan, value: gold, rate_limit: {unit: hour, requests_per_unit: 40}}
",
    );
    let answer = ration.decide(&request("shop", &["user=id", "path_kind=x", "plan_gold=x", "plan=gold"]));
    assert_eq!(answer.remaining(), [0, 0, 29, 39]);
    assert!(answer.statuses[..2].iter().all(|status| status.current_limit.is_none()));
}

#[test]
fn rule_metadata_is_always_returned_and_never_leaks_into_later_answers() {
    let config = "
domain: shop
descriptors:
- {key: user, detailed_metric: true, metadata: {plan: {tier: gold}}, rate_limit: {unit: hour, requests_per_unit: 9}}
- {key: org, value_to_metric: true, metadata: {plan: {tier: tin, area: eu}}, rate_limit: {unit: hour, requests_per_unit: 9}}
";
    let ration = Ration::builder().config(config).env("RESPONSE_DYNAMIC_METADATA", true).start();
    let metadata = |descriptors: &[&str]| json!(ration.decide(&request("shop", descriptors)).dynamic_metadata);
    assert_eq!(
        metadata(&["user=al", "org=acme"]),
        json!({
            "domain": "shop",
            "descriptors": [{"entries": ["user=al"]}, {"entries": ["org=acme"]}],
            "metadata": {"plan": {"tier": "gold", "area": "eu"}},
        })
    );
    assert_eq!(metadata(&["user=al"])["metadata"], json!({"plan": {"tier": "gold"}}));
}
