//! Every field of a request, with the values that real callers and attackers send.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ration_proto::Entry;
use ration_proto::rls::rate_limit_response::rate_limit::Unit;
use ration_proto::rls::{RateLimitDescriptor, RateLimitOverride, RateLimitRequest, RateLimitUnit};
use ration_tests::{
    Verdict, clear_of_window_turn, descriptor, eventually_eq, in_both_stores, overridden, per_user, request,
    request_of, weighted,
};
use tonic::Code;

fn refund(entries: &str, hits: u64) -> RateLimitRequest {
    request_of("shop", [RateLimitDescriptor { is_negative_hits: true, ..weighted(entries, hits) }])
}

fn with_limit(unit: i32, multiplier: Option<u32>) -> RateLimitDescriptor {
    let limit = RateLimitOverride { requests_per_unit: 2, unit, unit_multiplier: multiplier.map(Into::into) };
    RateLimitDescriptor { limit: Some(limit), ..descriptor("user=al") }
}

#[test]
fn a_descriptors_cost_replaces_the_requests() {
    in_both_stores(per_user(10), |ration| {
        let descriptors = [descriptor("user=al"), weighted("user=bo", 7), weighted("user=cy", 0)];
        let answer = ration.decide(&RateLimitRequest { hits_addend: 3, ..request_of("shop", descriptors) });
        assert_eq!(answer.remaining(), [7, 3, 10]);
    });
}

#[test]
fn a_cost_of_zero_passes_at_the_limit_and_fails_beyond_it() {
    in_both_stores(per_user(10), |ration| {
        let check = request_of("shop", [weighted("user=al", 0)]);
        assert!(ration.decide(&request_of("shop", [weighted("user=al", 10)])).allowed());
        assert!(ration.decide(&check).allowed());
        assert!(!ration.decide(&request_of("shop", [weighted("user=al", 1)])).allowed());
        assert!(!ration.decide(&check).allowed());
    });
}

#[test]
fn a_refund_gives_hits_back_and_stops_at_zero() {
    in_both_stores(per_user(5), |ration| {
        assert_eq!(ration.admitted("shop", "user=al", 7), 5);
        assert!(ration.decide(&refund("user=al", 2)).allowed());
        eventually_eq(|| ration.left("shop", "user=al"), 2);
        assert_eq!(ration.admitted("shop", "user=al", 7), 2);

        assert!(ration.decide(&refund("user=al", 1_000_000)).allowed());
        eventually_eq(|| ration.left("shop", "user=al"), 5);
        assert_eq!(ration.admitted("shop", "user=al", 7), 5);
    });
}

#[test]
fn a_refund_before_any_hit_is_not_saved_up() {
    in_both_stores(per_user(5), |ration| {
        assert!(ration.decide(&refund("user=al", 3)).allowed());
        assert_eq!(ration.admitted("shop", "user=al", 10), 5);
    });
}

#[test]
fn a_unit_multiplier_stretches_the_window_and_is_echoed() {
    in_both_stores(per_user(5), |ration| {
        let window = Duration::from_secs(7200);
        clear_of_window_turn(window, Duration::from_secs(10));
        let stretched = request_of("shop", [with_limit(RateLimitUnit::Minute.into(), Some(120))]);
        let seconds_left = || 7200 - SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 % 7200;
        let (most, answer, least) = (seconds_left(), ration.decide(&stretched), seconds_left());

        let limit = answer.statuses[0].current_limit.as_ref().unwrap();
        assert_eq!((limit.requests_per_unit, limit.unit(), limit.unit_multiplier), (2, Unit::Minute, Some(120.into())));
        let reset = answer.statuses[0].duration_until_reset.unwrap();
        assert!((least - 1..=most + 1).contains(&reset.seconds) && reset.nanos == 0, "{reset:?} with {most} s left");
        assert_eq!([(); 2].map(|()| ration.decide(&stretched).allowed()), [true, false]);
    });
}

#[test]
fn windows_of_different_lengths_count_apart() {
    in_both_stores(per_user(2), |ration| {
        assert_eq!(ration.admitted("shop", "user=al", 3), 2);
        assert_eq!(ration.decide(&request_of("shop", [overridden("user=al", 2, RateLimitUnit::Day)])).remaining(), [1]);
        assert!(!ration.hit("shop", "user=al").allowed());
    });
}

#[test]
fn an_override_with_no_usable_unit_fails_the_call_and_charges_nothing() {
    in_both_stores(per_user(5), |ration| {
        for unit in [0, 99, -1] {
            let refused =
                ration.client().try_decide(&request_of("shop", [descriptor("user=bo"), with_limit(unit, None)]));
            assert_eq!(refused.unwrap_err().code(), Code::InvalidArgument, "unit {unit}");
        }
        assert_eq!(ration.hit("shop", "user=bo").remaining(), [4]);
    });
}

#[test]
fn an_override_whose_window_is_too_long_to_count_is_refused() {
    let longest = request_of("shop", [with_limit(RateLimitUnit::Year.into(), Some(u32::MAX))]);
    let refusal = per_user(5).start().client().try_decide(&longest).unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
}

#[test]
fn a_huge_cost_is_denied_and_leaves_the_counter_spent() {
    in_both_stores(per_user(5), |ration| {
        assert_eq!(ration.admitted("shop", "user=al", 6), 5);
        for cost in [(1 << 63) - 1, 1 << 63, u64::MAX - 4, u64::MAX] {
            assert!(
                !ration.decide(&request_of("shop", [weighted("user=al", cost), weighted("user=al", cost)])).allowed(),
                "{cost}"
            );
            assert!(!ration.hit("shop", "user=al").allowed(), "after {cost}");
        }
        assert!(!ration.decide(&request_of("shop", [weighted("user=bo", u64::MAX)])).allowed());
        assert!(ration.hit("shop", "user=cy").allowed());
    });
}

#[test]
fn values_that_are_not_text_or_very_long_are_limited_each_apart() {
    in_both_stores(per_user(2), |ration| {
        let long = |last: u8| [vec![b'x'; 57_999], vec![last]].concat();
        for value in [b"a\xff\xfeb".to_vec(), b"a\xfe\xffb".to_vec(), b"\0\r\n{a}".to_vec(), long(b'a'), long(b'b')] {
            let hit = request_of(
                "shop",
                [RateLimitDescriptor { entries: vec![Entry::new("user", value)], ..Default::default() }],
            );
            assert_eq!([(); 3].map(|()| ration.decide(&hit).allowed()), [true, true, false]);
        }
    });
}

#[test]
fn a_request_without_a_domain_or_descriptors_says_what_it_lacks() {
    let ration = per_user(2).start();
    for (bad, lack) in [(request("", &["user=al"]), "domain"), (request("shop", &[]), "descriptor")] {
        let status = ration.client().try_decide(&bad).unwrap_err();
        assert!(status.message().contains(lack), "{status}");
    }
}
