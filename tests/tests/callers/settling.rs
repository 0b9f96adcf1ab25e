//! Settling corrects just the counts that its reservation charged.

use std::time::Duration;

use ration_proto::v1::*;
use ration_tests::{
    Ration, clear_of_the_hour, clear_of_window_turn, eventually, eventually_eq, in_both_stores, per_user,
};

use crate::v1::*;

fn hourly(key: &str, limit: u32, more: &str) -> String {
    format!("{{key: {key}, rate_limit: {{unit: hour, requests_per_unit: {limit}}}, {more}}}")
}

#[test]
fn the_real_cost_replaces_the_estimate_but_not_a_descriptors_own_cost() {
    in_both_stores(per_user(100), |ration| {
        for (estimate, real, tokens_left, calls_left) in
            [(50, 20, 80, 99), (0, 5, 75, 98), (9, 9, 66, 97), (1, 500, 0, 96)]
        {
            let mut request = estimating(estimate, &["user=tokens"]);
            request.descriptors.push(descriptor("user=calls", Some(1)));
            settle(ration, &reserve(ration, request), real);
            assert_eq!((left(ration, "user=tokens"), left(ration, "user=calls")), (tokens_left, calls_left));
        }
    });
}

#[test]
fn a_limit_that_did_not_charge_is_left_alone() {
    let config = rules(&[
        &hourly("shadow", 10, "shadow_mode: true"),
        &hourly("spent", 10, "quota_mode: true"),
        &hourly("open", 100, "quota_mode: true"),
        "{key: soft, rate_limits: [{unit: hour, requests_per_unit: 100}, {unit: hour, requests_per_unit: 10, soft: {header: x-a}}]}",
    ]);
    in_both_stores(Ration::builder().config(config), |ration| {
        let all = ["shadow=a", "spent=a", "open=a", "soft=a"];
        check(ration, 8, &all);
        settle(ration, &reserve(ration, estimating(5, &all)), 1);
        settle(ration, &reserve(ration, estimating(5, &all)), 6);
        assert_eq!(all.map(|entries| left(ration, entries)), [2, 2, 85, 85]);
        // A soft limit is charged even when passed, so it too holds 15.
        let CheckRequest { domain, descriptors, cost } = costing(7, &["soft=a"]);
        call!(ration, refund, RefundRequest { domain, descriptors, cost, all: false }).unwrap();
        let passes_soft = |cost| call!(ration, peek, costing(cost, &["soft=a"])).unwrap().soft_limits_passed.len();
        assert_eq!([passes_soft(2), passes_soft(3)], [0, 1]);
    });
}

#[test]
fn a_reservation_that_only_shadow_mode_allowed_returns_nothing() {
    in_both_stores(per_user(10).env("SHADOW_MODE", true), |ration| {
        check(ration, 8, &["user=al"]);
        settle(ration, &reserve(ration, estimating(5, &["user=al"])), 0);
        assert_eq!(left(ration, "user=al"), 2);
    });
}

#[test]
fn after_a_change_of_rules_only_a_counter_that_was_charged_is_refunded() {
    clear_of_the_hour();
    let ration = Ration::start(rules(&[&hourly("raised", 100, ""), &hourly("moved", 100, "")]));
    let both = ["raised=a", "moved=a"];
    let [under, over] = [(); 2].map(|()| reserve(&ration, estimating(30, &both)));
    let daily = "{key: moved, rate_limit: {unit: day, requests_per_unit: 100}}";
    ration.write_config(rules(&[&hourly("raised", 200, ""), daily]));
    eventually_eq(|| left(&ration, "moved=a"), 100);
    check(&ration, 50, &both);

    settle(&ration, &under, 0);
    assert_eq!(both.map(|entries| left(&ration, entries)), [120, 50]);
    settle(&ration, &over, 35);
    assert_eq!(both.map(|entries| left(&ration, entries)), [115, 45]);
}

#[test]
fn nothing_is_refunded_into_a_later_window() {
    let rule = "{key: user, rate_limit: {unit: second, unit_multiplier: 3, requests_per_unit: 100}}";
    in_both_stores(Ration::builder().config(rules(&[rule])), |ration| {
        let window = Duration::from_secs(3);
        let reservation = reserve(ration, estimating(60, &["user=al"]));
        clear_of_window_turn(window, window);
        let began = std::time::Instant::now();
        assert_eq!(check(ration, 90, &["user=al"]).verdict(), Verdict::Allowed);
        settle(ration, &reservation, 0);
        let left = left(ration, "user=al");
        assert!(left == 10 || (left == 100 && began.elapsed() > window / 2), "{left} are left");
    });
}

#[test]
fn a_bucket_gets_back_only_what_it_has_not_refilled() {
    let config = rules(&[
        "{key: slow, rate_limit: {algorithm: token_bucket, unit: day, requests_per_unit: 1, burst: 90}}",
        "{key: fast, rate_limit: {algorithm: token_bucket, unit: second, requests_per_unit: 1, burst: 90}}",
    ]);
    in_both_stores(Ration::builder().config(config), |ration| {
        settle(ration, &reserve(ration, estimating(80, &["slow=a"])), 30);
        assert_eq!(left(ration, "slow=a"), 60);

        let reservation = reserve(ration, estimating(1, &["fast=a"]));
        eventually("the bucket is full again", || left(ration, "fast=a") == 90);
        let full_in = |cost| check(ration, cost, &["fast=a"]).statuses[0].reset_after_ms;
        let began = std::time::Instant::now();
        let before = full_in(90);
        settle(ration, &reservation, 0);
        assert!(full_in(0) + began.elapsed().as_millis() as u64 + 100 >= before);
    });
}
