//! Behaviour that takes long windows, on a clock that the test moves.

use std::time::Duration;

use tokio::time::{Instant, advance};

use super::*;
use crate::board::MODE;
use crate::entry::Entry;
use crate::limiter::{self, SECOND};
use crate::rules::{self, Files};

/// Midnight, UTC.
const START: Micros = 20_834 * 86_400 * SECOND;

fn decider(lanes: usize, descriptors: &str) -> Decider {
    let limiter = Limiter::new(limiter::Options { lanes, replicas: 2, memory: 1 << 20, ..limiter::Options::default() });
    let decider = Decider::new(limiter, Clock::starting_at(START), Options::default());
    let files = Files::single("rules.yaml", &format!("domain: test\ndescriptors:\n{descriptors}"));
    decider.replace_rules(Rules::compile(&files, &rules::Options::default()).unwrap().0);
    decider
}

fn request(intent: Intent) -> Request {
    let descriptor = Descriptor { entries: vec![Entry::new("user", "al")], cost: 1, intent, limit: None };
    Request { domain: "test".to_owned(), descriptors: vec![descriptor], timeout: None }
}

/// The seconds to wait, which are 0 if the request is allowed.
async fn wait(decider: &Decider, intent: Intent) -> u64 {
    let snapshot = decider.snapshot();
    let decision = decider.decide(&snapshot, &request(intent)).await.unwrap();
    if decision.allowed { 0 } else { decision.seconds_until(decision.retry_at().unwrap()) }
}

async fn waits<const N: usize>(decider: &Decider) -> [u64; N] {
    let mut waits = [0; N];
    for slot in &mut waits {
        *slot = wait(decider, Intent::Check).await;
    }
    waits
}

async fn pass(seconds: u64) {
    advance(Duration::from_secs(seconds)).await;
}

const LOCKOUT: &str = "
- key: user
  rate_limit: {unit: minute, requests_per_unit: 1}
  penalty: {denials: 2, within: 10m, lockout: 5m, factor: 2, max_lockout: 15m, forget_after: 1h}";

#[tokio::test(start_paused = true)]
async fn lockouts_escalate_to_their_cap_and_are_forgotten() {
    let decider = decider(0, LOCKOUT);
    for lockout in [300, 600, 900, 900] {
        assert_eq!(waits(&decider).await, [0, 60, lockout, lockout]);
        pass(lockout - 1).await;
        assert_eq!(waits(&decider).await, [1]);
        pass(1).await;
    }
    pass(3600).await;
    assert_eq!(waits(&decider).await, [0, 60, 300]);
}

#[tokio::test(start_paused = true)]
async fn a_lockout_ends_with_the_mode_of_its_only_limit() {
    let node = "- {key: user, rate_limit: {unit: minute, requests_per_unit: 1, mode: attack}, penalty: {lockout: 1h}}";
    let decider = decider(0, node);
    decider.board.post(MODE, "attack", String::new(), START + 60 * SECOND, START);
    assert_eq!(waits(&decider).await, [0, 3600]);
    pass(60).await;
    assert_eq!(waits(&decider).await, [0, 0]);
}

#[tokio::test(start_paused = true)]
async fn reports_refunds_and_peeks_are_not_denials() {
    let decider = decider(0, LOCKOUT);
    for intent in [Intent::Report, Intent::Hit { weighted: true }, Intent::Peek, Intent::Refund { charged_at: None }] {
        for _ in 0..5 {
            assert!(wait(&decider, intent).await <= 60);
        }
    }
    pass(60).await;
    assert_eq!(waits(&decider).await, [0, 60]);
}

#[tokio::test(start_paused = true)]
async fn of_several_limits_the_one_that_takes_longest_binds_and_a_denial_charges_none() {
    let limits = "[{unit: minute, requests_per_unit: 3}, {unit: minute, unit_multiplier: 5, requests_per_unit: 6}]";
    let decider = decider(0, &format!("- {{key: user, rate_limits: {limits}}}"));
    assert_eq!(waits(&decider).await, [0, 0, 0, 60, 60, 60]);
    pass(60).await;
    assert_eq!(waits(&decider).await, [0, 0, 0, 240]);
    pass(240).await;
    assert_eq!(waits(&decider).await, [0]);
}

#[tokio::test(start_paused = true)]
async fn a_mode_tightens_the_same_count_until_it_ends() {
    let limits = "[{unit: hour, requests_per_unit: 4}, {unit: hour, requests_per_unit: 2, mode: attack}]";
    let decider = decider(0, &format!("- {{key: user, rate_limits: {limits}}}"));
    assert_eq!(waits(&decider).await, [0]);
    decider.board.post(MODE, "attack", String::new(), START + 600 * SECOND, START);
    assert_eq!(waits(&decider).await, [0, 3600]);
    pass(600).await;
    assert_eq!(waits(&decider).await, [0, 0, 3000]);
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_three_quarters_of_its_timeout_for_a_silent_store_within_bounds() {
    let decider = decider(1, "- {key: user, rate_limit: {unit: hour, requests_per_unit: 5}}");
    let mut allowed = Vec::new();
    for (timeout, waited) in [(Some(20), 15), (Some(1), 10), (Some(2000), 250), (None, 250)] {
        let (started, snapshot) = (Instant::now(), decider.snapshot());
        let request = Request { timeout: timeout.map(Duration::from_millis), ..request(Intent::Check) };
        allowed.push(decider.decide(&snapshot, &request).await.unwrap().allowed);
        assert_eq!(started.elapsed(), Duration::from_millis(waited));
    }
    assert_eq!(allowed, [true, true, true, false], "one of two replicas gets half of 5, rounded up");
}

#[tokio::test(start_paused = true)]
async fn a_descriptor_sent_twice_waits_for_room_for_both() {
    let node = "- {key: user, rate_limit: {algorithm: token_bucket, unit: minute, requests_per_unit: 1, burst: 2}}";
    let decider = decider(0, node);
    let (mut twice, snapshot) = (request(Intent::Check), decider.snapshot());
    twice.descriptors.extend_from_within(..);
    assert!(decider.decide(&snapshot, &twice).await.unwrap().allowed);
    let denied = decider.decide(&snapshot, &twice).await.unwrap();
    pass(denied.seconds_until(denied.retry_at().unwrap())).await;
    assert!(decider.decide(&snapshot, &twice).await.unwrap().allowed);
}

#[tokio::test(start_paused = true)]
async fn under_write_behind_a_penalty_does_not_wait_for_the_store_either() {
    let (decider, started) = (decider(1, &format!("{LOCKOUT}\n  max_overshoot: unbounded")), Instant::now());
    assert_eq!(waits(&decider).await, [0, 60, 300, 300]);
    assert_eq!(started.elapsed(), Duration::ZERO);
}
