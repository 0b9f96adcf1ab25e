//! Check, peek, report and refund.

use ration_proto::v1::*;
use ration_tests::{Ration, Redis, eventually, in_both_stores, per_user};

use crate::v1::*;

const HOUR_MS: u64 = 3_600_000;

#[test]
fn a_check_is_all_or_nothing_and_says_when_to_retry() {
    in_both_stores(per_user(10), |ration| {
        let first = call!(ration, check, CheckRequest { cost: None, ..costing(0, &["user=al"]) }).unwrap();
        assert_eq!((first.verdict(), first.retry_after_ms, first.degraded), (Verdict::Allowed, 0, false));
        let status = &first.statuses[0];
        assert_eq!((status.limit, status.remaining, status.window_seconds), (Some(10), Some(9), 3600));

        let denied = check(ration, 10, &["user=bo", "user=al"]);
        let verdicts: Vec<_> = denied.statuses.iter().map(DescriptorStatus::verdict).collect();
        assert_eq!((denied.verdict(), verdicts), (Verdict::Denied, vec![Verdict::Allowed, Verdict::Denied]));
        assert!((1..=HOUR_MS).contains(&denied.retry_after_ms));
        assert_eq!(denied.statuses[1].retry_after_ms, denied.retry_after_ms);
        assert_eq!((left(ration, "user=al"), left(ration, "user=bo")), (9, 10));

        let mut mixed = costing(2, &["user=al"]);
        mixed.descriptors.push(descriptor("user=bo", Some(7)));
        call!(ration, check, mixed).unwrap();
        assert_eq!((left(ration, "user=al"), left(ration, "user=bo")), (7, 3));
    });
}

#[test]
fn waiting_the_retry_time_is_enough() {
    let rule = "{key: user, rate_limit: {algorithm: token_bucket, unit: second, requests_per_unit: 7, burst: 1}}";
    in_both_stores(Ration::builder().config(rules(&[rule])), |ration| {
        for _ in 0..3 {
            let denied = std::iter::repeat_with(|| check(ration, 1, &["user=al"]))
                .find(|decision| decision.verdict() == Verdict::Denied)
                .unwrap();
            assert!((1..=143).contains(&denied.retry_after_ms), "{denied:?}");
            std::thread::sleep(std::time::Duration::from_millis(denied.retry_after_ms));
            assert_eq!(check(ration, 1, &["user=al"]).verdict(), Verdict::Allowed);
        }
    });
}

#[test]
fn a_cost_that_can_never_fit_says_so() {
    in_both_stores(per_user(10), |ration| {
        for cost in [11, (1 << 32) + 1, u64::MAX] {
            let decision = check(ration, cost, &["user=al"]);
            assert_eq!((decision.verdict(), decision.retry_after_ms), (Verdict::NeverFits, 0));
            assert_eq!(decision.statuses[0].verdict(), Verdict::NeverFits);
        }
        assert_eq!(check(ration, 10, &["user=al"]).verdict(), Verdict::Allowed);
    });
}

#[test]
fn a_peek_spends_nothing_a_report_always_spends_and_a_refund_gives_back() {
    in_both_stores(per_user(10), |ration| {
        let peek = |cost| call!(ration, peek, costing(cost, &["user=al"])).unwrap().verdict();
        let report = |cost| call!(ration, report, costing(cost, &["user=al"])).unwrap().verdict();
        let refund = |cost, all| {
            let descriptors = vec![descriptor("user=al", None)];
            call!(ration, refund, RefundRequest { domain: "shop".into(), descriptors, cost, all })
        };
        assert_eq!(
            [peek(10), report(6), peek(4), peek(5)],
            [Verdict::Allowed, Verdict::Allowed, Verdict::Allowed, Verdict::Denied]
        );
        assert_eq!(report(6), Verdict::Denied);
        assert_eq!(refund(Some(5), false).unwrap().statuses[0].remaining, Some(3));
        assert_eq!(refund(None, false).unwrap().statuses[0].remaining, Some(4));
        assert_invalid(refund(Some(1), true), "`all`");
        assert_eq!(refund(None, true).unwrap().statuses[0].remaining, Some(10));
        assert_eq!(refund(Some(5), false).unwrap().statuses[0].remaining, Some(10));
    });
}

#[test]
fn the_answer_carries_what_the_rules_configure() {
    let ration = Ration::start(rules(&[
        "{key: user, penalty: {lockout: 2d}, response: {headers: [X-RateLimit-Limit], body: 'slow down'}, rate_limits: [
            {unit: year, requests_per_unit: 2, name: logins},
            {unit: year, requests_per_unit: 1, soft: {header: x-captcha}}]}",
        "{key: trial, shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 0}}",
    ]));
    let [first, second, third] = [(); 3].map(|()| check(&ration, 1, &["user=al"]));
    assert_eq!((first.statuses[0].name.as_str(), first.soft_limits_passed.len(), first.body.len()), ("logins", 0, 0));
    assert_eq!(first.headers[0].value, "2");
    assert_eq!(second.soft_limits_passed, [SoftLimit { header: "x-captcha".into(), value: "true".into() }]);
    assert_eq!(
        (third.verdict(), &third.body[..], third.statuses[0].locked_out),
        (Verdict::Denied, &b"slow down"[..], true)
    );
    assert!(third.retry_after_ms > 47 * HOUR_MS);

    let unenforced = check(&ration, 1, &["trial=x", "unknown=x"]);
    assert_eq!(unenforced.verdict(), Verdict::Allowed);
    assert_eq!((unenforced.statuses[0].verdict(), unenforced.statuses[0].shadow), (Verdict::NeverFits, true));
    assert_eq!((unenforced.statuses[1].verdict(), unenforced.statuses[1].limit), (Verdict::Allowed, None));
}

#[test]
fn a_decision_made_without_the_store_says_so() {
    let mut redis = Redis::start();
    let ration = per_user(10).redis(&redis).start();
    redis.kill();
    eventually("the outage is noticed", || !ration.reaches_store());
    let decision = check(&ration, 1, &["user=al"]);
    assert_eq!((decision.verdict(), decision.degraded), (Verdict::Allowed, true));
}

#[test]
fn a_wrong_request_is_an_invalid_argument() {
    let ration = per_user(10).start();
    assert_invalid(call!(&ration, check, CheckRequest { domain: String::new(), ..costing(1, &["user=al"]) }), "domain");
    assert_invalid(call!(&ration, report, costing(1, &[])), "no descriptors");
    assert_invalid(call!(&ration, check, costing(1, &["user=al"; 257])), "256");
}
