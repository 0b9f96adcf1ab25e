use std::num::NonZeroU32;

use super::*;
use crate::limiter::{Calendar, Limit, Refill, Unit, Window};

fn nonzero(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).unwrap()
}

fn bucket(max: u32, tokens: u32, refill: Refill) -> Limit {
    Limit::new(max, Window::Bucket { seconds: nonzero(60), tokens: nonzero(tokens), refill })
}

#[track_caller]
fn scaled(keys: &str, descriptor: &str) -> Scaled {
    rule(&domain(&format!("- {{key: k, rate_limit: {{{keys}}}}}")), descriptor).limits[0]
        .limit_for(&entries(descriptor))
}

#[test]
fn each_algorithm_gets_its_window() {
    let limit = |keys: &str| scaled(keys, "k=1").limit;
    let fixed = Window::Fixed { seconds: nonzero(300) };
    assert_eq!(limit("unit: minute, unit_multiplier: 5, requests_per_unit: 6"), Limit::new(6, fixed));
    let sliding = Window::Sliding { seconds: nonzero(1) };
    assert_eq!(limit("algorithm: sliding_window, unit: second, requests_per_unit: 20"), Limit::new(20, sliding));
    let paris = Window::Calendar(Calendar::get("Europe/Paris", Unit::Month, 1).unwrap());
    assert_eq!(limit("unit: month, time_zone: Europe/Paris, requests_per_unit: 9"), Limit::new(9, paris));

    let tokens = |keys: &str| limit(&format!("algorithm: token_bucket, unit: minute, {keys}"));
    assert_eq!(tokens("requests_per_unit: 5"), bucket(5, 5, Refill::Greedy));
    assert_eq!(tokens("requests_per_unit: 1, burst: 50, refill: interval"), bucket(50, 1, Refill::Interval));
    assert_eq!(tokens("requests_per_unit: 0").max, 0);
}

#[test]
fn a_limit_overrides_its_node_which_overrides_the_settings() {
    let text = in_domain(
        "- {key: plain, rate_limit: {unit: hour, requests_per_unit: 50}}
- key: own
  on_store_failure: 20
  max_overshoot: 5%
  charge_denied: true
  rate_limit: {unit: second, requests_per_unit: 10}
  rate_limits:
  - {unit: minute, requests_per_unit: 100}
  - {unit: hour, requests_per_unit: 500, on_store_failure: allow, max_overshoot: 0, charge_denied: false}",
    );
    let options =
        Options { overshoot: Overshoot::Unbounded, on_store_failure: OnStoreFailure::Deny, ..Options::default() };
    let (rules, _) = Rules::compile(&Files::single("f", &text), &options).unwrap();
    let limits = rules.domains().flat_map(Domain::rules).flat_map(|rule| &rule.limits);
    let found: Vec<_> = limits.map(|l| (l.base.overshoot, l.base.on_store_failure, l.charge_denied)).collect();
    let expected = [
        (Overshoot::Unbounded, OnStoreFailure::Deny, None),
        (Overshoot::Margin(50_000), OnStoreFailure::Local(10), Some(true)),
        (Overshoot::Margin(50_000), OnStoreFailure::Local(20), Some(true)),
        (Overshoot::Margin(0), OnStoreFailure::Allow, Some(false)),
    ];
    assert_eq!(found, expected);
}

#[test]
fn modes_soft_limits_and_replaced_names_reach_the_rule() {
    let (rules, warnings) = compile_file(&in_domain(
        "- key: a
  rate_limits:
  - {unit: minute, requests_per_unit: 60, replaces: [{name: x}]}
  - {unit: minute, requests_per_unit: 6, mode: under_attack}
  - {unit: minute, requests_per_unit: 3, soft: {header: X-Captcha}, replaces: [{name: y}]}
- {key: b, rate_limit: {unlimited: true, replaces: [{name: z}]}}
- {key: exempt}",
    ))
    .unwrap();
    assert_eq!((rules.rule_count(), warnings.len()), (2, 0));
    assert!(rules.modes().iter().eq(["under_attack"]));
    let [a, b] = ["a=1", "b=1"].map(|text| rule(rules.domain("d").unwrap(), text));
    assert_eq!(a.replaces, ["x", "y"]);
    assert_eq!(a.limits[2].soft.as_deref(), Some("x-captcha"));
    assert!(b.unlimited && b.limits.is_empty() && b.replaces == ["z"]);
}

#[test]
fn a_penalty_fills_in_its_defaults() {
    let seconds = |keys: &str| {
        let d = domain(&format!("- {{key: k, rate_limit: {{unit: hour, requests_per_unit: 1}}, penalty: {{{keys}}}}}"));
        let p = rule(&d, "k=1").penalty.unwrap();
        [p.denials, p.within.get(), p.lockout.get(), p.factor, p.max_lockout.get(), p.forget_after.get()]
    };
    assert_eq!(seconds("lockout: 15m"), [1, 900, 900, 1, 900, 86_400]);
    let escalating = "denials: 3, within: 90 Seconds, lockout: 1h30m, factor: 2, max_lockout: 1d";
    assert_eq!(seconds(escalating), [3, 90, 5400, 2, 86_400, 172_800]);
}

const UPLOADS: &str = "scale: [{by: auth, cases: [{equals: yes, times: 2}]}, \
                       {by: size, cases: [{above: 524288, times: 0.5, floor: 10}]}]";

#[test]
fn scales_apply_in_order_down_to_their_floor() {
    let max = |base: u32, rest: &str| {
        scaled(&format!("unit: minute, requests_per_unit: {base}, {UPLOADS}"), &format!("k=1,{rest}")).limit.max
    };
    assert_eq!(max(30, "auth=no,size=524288"), 30);
    assert_eq!(max(30, "auth=yes,size=1"), 60);
    assert_eq!(max(30, "auth=no,size=524289"), 15);
    assert_eq!(max(30, "auth=yes,size=524289"), 30);
    assert_eq!(max(12, "auth=no,size=1e9"), 10);
    assert_eq!(max(4, "auth=no,size=1e9"), 4);
    assert_eq!(max(u32::MAX, "auth=yes,size=1"), u32::MAX);
    for doubtful in
        ["", "size=", "size=lots", "size=NaN", "size=-1", "size=1,size=999999", "auth=yes,auth=no,size=x,size=1"]
    {
        assert_eq!(max(30, doubtful), 15, "{doubtful}");
    }
}

#[test]
fn a_scaled_bucket_scales_its_rate_burst_and_outage_limit() {
    let keys = format!(
        "algorithm: token_bucket, unit: minute, requests_per_unit: 1, burst: 50, on_store_failure: 24, {UPLOADS}"
    );
    let expected = |max, tokens, local| Scaled {
        limit: Limit { on_store_failure: OnStoreFailure::Local(local), ..bucket(max, tokens, Refill::Greedy) },
        requests_per_unit: tokens,
    };
    assert_eq!(scaled(&keys, "k=1,auth=yes,size=1"), expected(100, 2, 48));
    assert_eq!(scaled(&keys, "k=1"), expected(25, 1, 12));
}

#[test]
fn only_a_factor_of_zero_scales_a_limit_to_nothing() {
    let max = |times: &str| {
        let keys =
            format!("unit: hour, requests_per_unit: 1, scale: [{{by: s, cases: [{{below: 0, times: {times}}}]}}]");
        ["k=1,s=-3", "k=1,s=3"].map(|descriptor| scaled(&keys, descriptor).limit.max)
    };
    assert_eq!([max("0.1"), max("0")], [[1, 1], [0, 1]]);
}

#[test]
fn scale_entries_neither_split_a_counter_nor_escape_a_rule() {
    let d = domain(&format!(
        "- {{key: user, descriptors: [{{key: path, rate_limit: {{unit: hour, requests_per_unit: 9, {UPLOADS}}}}}]}}
- {{key: user, value: banned, descriptors: [{{key: path, rate_limit: {{unit: hour, requests_per_unit: 0}}}}]}}"
    ));
    for descriptor in ["user=u,path=p", "user=u,size=1,path=p,auth=yes", "auth=no,user=u,path=p,size=1,size=2"] {
        assert_eq!(counter(&d, descriptor), "d:user=u:path=p");
    }
    assert_eq!(line(&d, "user=banned,path=p,size=1"), Some(4));
    assert_eq!([line(&d, "user=u,path=p,other=1"), line(&d, "size=1")], [None, None]);
}
