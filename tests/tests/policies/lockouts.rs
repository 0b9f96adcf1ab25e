//! Penalties and soft limits.

use std::thread;
use std::time::{Duration, Instant};

use ration_proto::rls::RateLimitResponse;
use ration_tests::{Verdict, eventually};

use crate::fleet::{Fleet, assert_about, in_both_stores, retry_after, sleep};

const THREE_DENIALS: &str = "response: {headers: [Retry-After]}
descriptors:
- key: user
  rate_limit: {algorithm: token_bucket, unit: minute, requests_per_unit: 1, burst: 2}
  penalty: {denials: 3, lockout: 1h}";

fn is_locked_out(fleet: &Fleet, descriptor: &str) -> bool {
    retry_after(&fleet.denial(descriptor)) > 1800
}

#[test]
fn denials_on_any_replica_add_up_to_a_lockout_on_all() {
    in_both_stores(THREE_DENIALS, |fleet| {
        assert_eq!([(); 7].map(|()| is_locked_out(fleet, "user=al")), [false, false, true, true, true, true, true]);
        fleet.refund("user=al", 100);
        sleep(1);
        for _ in &fleet.replicas {
            assert_about(retry_after(&fleet.hit("user=al")), 3600);
        }
        assert!(fleet.hit("user=bo").allowed());
    });
}

#[test]
fn reports_and_refunds_are_not_denials() {
    in_both_stores(THREE_DENIALS, |fleet| {
        assert_eq!(fleet.admitted("user=al", 2), 2);
        for _ in 0..5 {
            assert!(!fleet.spend("user=al", 1).allowed());
            fleet.refund("user=al", 0);
        }
        assert_eq!([(); 3].map(|()| is_locked_out(fleet, "user=al")), [false, false, true]);
    });
}

#[test]
fn lockouts_grow_to_their_cap_and_each_ends_when_it_said() {
    let rules = "response: {headers: [Retry-After]}
descriptors:
- key: user
  rate_limit: {unit: hour, requests_per_unit: 1}
  penalty: {lockout: 1s, factor: 2, max_lockout: 3s}";
    in_both_stores(rules, |fleet| {
        for seconds in [1, 2, 3] {
            let started = Instant::now();
            fleet.denial("user=al");
            // With the limit itself free again, only the lockout is left to wait for.
            fleet.refund("user=al", 1);
            // A read may use a view that is a tenth of a second old.
            thread::sleep(Duration::from_millis(150));
            let mut told = None;
            eventually("the lockout ends", || {
                let answer = fleet.spend("user=al", 0);
                told = told.max((!answer.allowed()).then(|| retry_after(&answer)));
                answer.allowed() && answer.remaining() == [1]
            });
            assert!(started.elapsed().as_secs() >= seconds && told <= Some(seconds), "{seconds} s, told {told:?}");
            fleet.assert_left("user=al", 1);
        }
    });
}

#[test]
fn denials_are_forgotten_after_their_time() {
    let rules = THREE_DENIALS.replace("denials: 3", "denials: 2, within: 1s");
    in_both_stores(&rules, |fleet| {
        for _ in 0..3 {
            assert!(!is_locked_out(fleet, "user=al"));
            sleep(1);
        }
    });
}

const SOFT: &str = "descriptors:
- key: user
  rate_limits:
  - {unit: hour, requests_per_unit: 2, soft: {header: X-Needs-Captcha}}
  - {unit: hour, requests_per_unit: 5}";

fn is_flagged(answer: &RateLimitResponse) -> bool {
    answer.request_headers_to_add.iter().any(|header| header.key == "x-needs-captcha" && header.value == "true")
}

#[test]
fn a_soft_limit_tells_the_upstream_and_lets_the_request_through() {
    in_both_stores(SOFT, |fleet| {
        let answers = [(); 6].map(|()| fleet.hit("user=al"));
        assert_eq!(answers.each_ref().map(Verdict::allowed), [true, true, true, true, true, false]);
        assert_eq!(answers.each_ref().map(is_flagged), [false, false, true, true, true, false]);
        assert!(answers.iter().all(|answer| answer.response_headers_to_add.is_empty()));
    });
}

#[test]
fn a_refund_past_a_soft_limit_takes_back_only_its_own_hit() {
    in_both_stores(SOFT, |fleet| {
        assert_eq!(fleet.admitted("user=al", 2), 2);
        for _ in 0..4 {
            assert!(is_flagged(&fleet.hit("user=al")));
            fleet.refund("user=al", 1);
            fleet.assert_left("user=al", 3);
        }
    });
}
