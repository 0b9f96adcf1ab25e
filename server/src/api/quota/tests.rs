//! Sessions on a paused clock, driven by a model of Envoy's filter.

pub(super) mod proxy;

use std::sync::Arc;

use ration_proto::envoy::rlqs::rate_limit_quota_response::bucket_action::BucketAction as Action;
use tokio::sync::Semaphore;

use self::proxy::{Proxy, run, usage};
use super::grant::Grant;
use super::matching;
use super::session::Session;
use crate::clock::Clock;
use crate::decision::{self, Decider};
use crate::entry::Entry;
use crate::limiter::{self, Limiter};
use crate::rules::{self, Files, Rules};

fn rules(descriptors: &str) -> Rules {
    let files = Files::single("quota.yaml", &format!("domain: shop\n{descriptors}"));
    Rules::compile(&files, &rules::Options::default()).unwrap().0
}

fn decider_with(options: decision::Options, descriptors: &str) -> Decider {
    let decider = Decider::new(Limiter::new(limiter::Options::default()), Clock::starting_at(0), options);
    decider.replace_rules(rules(descriptors));
    decider
}

/// `settings` are those of the node for the key `tenant`.
fn decider(settings: &str) -> Decider {
    decider_with(decision::Options::default(), &format!("descriptors: [{{key: tenant, {settings}}}]"))
}

fn session(decider: &Decider, room: usize) -> Session<'_> {
    Session::new(decider, "shop".into(), Arc::new(Semaphore::new(room)))
}

fn proxies<'d>(decider: &'d Decider, loads: &[f64]) -> Vec<Proxy<'d>> {
    loads.iter().map(|&load| Proxy::new(session(decider, 10), load)).collect()
}

async fn action(session: &mut Session<'_>, bucket: &str, allowed: u64) -> Action {
    session.answer(&[usage(bucket, allowed, 0)]).await.remove(0).bucket_action.unwrap()
}

fn assigned(grant: Grant) -> Action {
    Action::QuotaAssignmentAction(grant.assignment())
}

#[track_caller]
fn assert_near(admitted: u64, expected: u64, percent: u64) {
    assert!(
        100 * admitted.abs_diff(expected) <= percent * expected,
        "{admitted} is not within {percent}% of {expected}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_rate_is_shared_by_demand_and_follows_it() {
    let decider = decider("rate_limit: {unit: second, requests_per_unit: 100}");
    let mut fleet = proxies(&decider, &[270.0, 30.0]);
    for expected in [[2700, 300], [300, 2700]] {
        run(&mut fleet, 25).await;
        run(&mut fleet, 30).await.into_iter().zip(expected).for_each(|(got, expected)| assert_near(got, expected, 2));
        fleet.iter_mut().for_each(|proxy| proxy.load = 300.0 - proxy.load);
    }
    fleet.pop().unwrap().session.close().await;
    run(&mut fleet, 5).await;
    assert_near(run(&mut fleet, 30).await[0], 3000, 2);
}

#[tokio::test(start_paused = true)]
async fn load_under_the_limit_is_all_admitted() {
    for limit in ["unit: second, requests_per_unit: 100", "unit: minute, requests_per_unit: 6000"] {
        let decider = decider(&format!("rate_limit: {{{limit}}}"));
        let mut fleet = proxies(&decider, &[60.0, 10.0, 1.0]);
        run(&mut fleet, 20).await;
        assert_eq!(run(&mut fleet, 120).await, [7200, 1200, 120], "{limit}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_window_is_granted_once_however_many_proxies_flood_it() {
    for count in [1, 2, 20] {
        let decider = decider("rate_limit: {unit: hour, requests_per_unit: 10000}");
        let mut fleet = proxies(&decider, &vec![0.0; count]);
        run(&mut fleet, 10).await;
        fleet.iter_mut().for_each(|proxy| proxy.load = 2000.0);
        let first: u64 = run(&mut fleet, 3590).await.iter().sum();
        let second: u64 = run(&mut fleet, 3600).await.iter().sum();
        println!("{count} proxies: {first}, then {second}");
        [first, second].into_iter().for_each(|admitted| assert_near(admitted, 10_000, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn every_algorithm_holds_over_ten_minutes() {
    for (limit, expected, percent) in [
        ("unit: minute", 12_000, 5),
        ("unit: minute, algorithm: sliding_window", 12_000, 16),
        ("unit: minute, algorithm: token_bucket", 12_000, 2),
        ("unit: minute, algorithm: token_bucket, burst: 10", 12_000, 2),
        ("unit: second, unit_multiplier: 10", 72_000, 2),
    ] {
        let decider = decider(&format!("rate_limit: {{requests_per_unit: 1200, {limit}}}"));
        let mut fleet = proxies(&decider, &[450.0, 50.0]);
        run(&mut fleet, 120).await;
        let admitted = run(&mut fleet, 600).await.iter().sum();
        println!("{limit}: {admitted} of {expected}");
        assert_near(admitted, expected, percent);
    }
}

#[tokio::test(start_paused = true)]
async fn a_small_budget_is_reached_and_passed_by_little() {
    let decider = decider("rate_limit: {unit: day, requests_per_unit: 10}");
    let admitted: u64 = run(&mut proxies(&decider, &[3.3, 0.7]), 3600).await.iter().sum();
    assert!((10..=12).contains(&admitted), "{admitted}");
}

#[tokio::test(start_paused = true)]
async fn the_tightest_of_several_limits_binds() {
    let decider =
        decider("rate_limits: [{unit: second, requests_per_unit: 10}, {unit: hour, requests_per_unit: 2000}]");
    let mut fleet = proxies(&decider, &[50.0]);
    assert_near(run(&mut fleet, 100).await[0], 1000, 2);
    assert_near(run(&mut fleet, 900).await[0], 1000, 2);
}

#[tokio::test(start_paused = true)]
async fn rules_that_share_nothing_get_a_blanket_answer() {
    let config = "descriptors:
- {key: free, rate_limit: {unlimited: true}}
- {key: exempt}
- {key: trial, shadow_mode: true, rate_limit: {unit: hour, requests_per_unit: 0}}
- {key: soft, rate_limit: {unit: hour, requests_per_unit: 0, soft: {header: x-over}}}
- {key: banned, rate_limit: {unit: hour, requests_per_unit: 0}}";
    for (shadow_mode, unmatched, denied) in
        [(false, "allow", &["banned"][..]), (false, "deny", &["banned", "other"]), (true, "deny", &[])]
    {
        let options = decision::Options { shadow_mode, ..Default::default() };
        let decider = decider_with(options, &format!("unmatched: {unmatched}\n{config}"));
        for key in ["free", "exempt", "trial", "soft", "banned", "other"] {
            let expected = if denied.contains(&key) { Grant::Nothing } else { Grant::Everything };
            assert_eq!(action(&mut session(&decider, 1), &format!("{key}=a"), 1).await, assigned(expected), "{key}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_bucket_is_abandoned_and_a_spent_one_much_later() {
    for (first_report, patience) in [(1, 60), (u64::MAX, 3600)] {
        let decider = decider("rate_limit: {unit: day, requests_per_unit: 100}");
        let mut session = session(&decider, 1);
        let (mut last, mut idle) = (action(&mut session, "tenant=a", first_report).await, 0);
        while !matches!(last, Action::AbandonAction(_)) && idle <= patience {
            tokio::time::advance(super::REPORT_PERIOD).await;
            session.upkeep().await;
            (last, idle) = (action(&mut session, "tenant=a", 0).await, idle + 5);
        }
        assert_eq!(idle, patience);
    }
}

#[tokio::test(start_paused = true)]
async fn buckets_past_the_bound_are_limited_without_being_remembered() {
    let decider = decider("rate_limit: {unit: day, requests_per_unit: 100}");
    let room = Arc::new(Semaphore::new(1));
    let mut session = Session::new(&decider, "shop".into(), Arc::clone(&room));
    action(&mut session, "tenant=first", 1).await;
    assert_ne!(action(&mut session, "tenant=second", 99).await, assigned(Grant::Nothing));
    assert_eq!(action(&mut session, "tenant=second", 1).await, assigned(Grant::Nothing));
    assert!(matches!(action(&mut session, "tenant=second", 0).await, Action::AbandonAction(_)));

    assert_eq!(room.available_permits(), 0);
    tokio::time::advance(super::LIFETIME).await;
    session.upkeep().await;
    assert_eq!(room.available_permits(), 1, "a bucket that is no longer reported gives up its place");
}

/// The keys, each with the value 1, in the order that the rules give them.
fn ordered(rules: &Rules, keys: &str) -> String {
    let entries = keys.split(' ').map(|key| Entry::new(key, "1")).collect();
    let ordered = matching::descriptor(rules.domain("shop").unwrap(), entries);
    ordered.iter().map(|entry| String::from_utf8_lossy(&entry.key)).collect::<Vec<_>>().join(" ")
}

#[test]
fn entries_are_ordered_to_reach_the_first_rule_that_takes_them_all() {
    let rules = rules(
        "descriptors:
- {key: area, descriptors: [{key: dead, rate_limit: {unlimited: true}}]}
- key: zone
  descriptors:
  - key: area
    rate_limit: {unit: hour, requests_per_unit: 1, scale: [{by: risk, cases: [{above: 1, times: 2}]}]}
- {key: b, descriptors: [{key: a}]}
- {key: a, descriptors: [{key: b}]}",
    );
    assert_eq!(ordered(&rules, "area zone"), "zone area");
    assert_eq!(ordered(&rules, "area risk zone"), "zone area risk");
    assert_eq!(ordered(&rules, "a b"), "b a");
}

#[test]
fn the_search_ends_even_if_every_order_matches_at_first() {
    let nest = |inner, _| format!("descriptors: [{{key: '*', {inner}}}]");
    let keys = (0..60).map(|number| number.to_string()).collect::<Vec<_>>().join(" ");
    assert_eq!(ordered(&rules(&(0..10).fold(String::new(), nest)), &keys), keys);
}
