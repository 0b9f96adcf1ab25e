//! Many independent checks in one call.

use ration_proto::v1::check_result::Result::{Decision, Error};
use ration_proto::v1::{CheckManyRequest, CheckRequest, Verdict};
use ration_tests::{Redis, in_both_stores, per_user};

use crate::v1::*;

fn batch(checks: Vec<CheckRequest>) -> CheckManyRequest {
    CheckManyRequest { domain: String::new(), checks }
}

#[test]
fn each_check_stands_alone_and_in_order() {
    in_both_stores(per_user(10), |ration| {
        let checks = vec![
            costing(6, &["user=al"]),
            costing(1, &[]),
            costing(6, &["user=al"]),
            CheckRequest { domain: "other".into(), ..costing(99, &["user=al"]) },
            costing(11, &["user=bo"]),
            CheckRequest { domain: String::new(), ..costing(4, &["user=al"]) },
        ];
        let answer = call!(ration, check_many, CheckManyRequest { domain: "shop".into(), checks }).unwrap();
        let results = answer.results.into_iter().map(|result| match result.result.unwrap() {
            Decision(decision) => Ok((decision.verdict(), decision.statuses[0].remaining)),
            Error(error) => Err(error),
        });
        let expected = [
            Ok((Verdict::Allowed, Some(4))),
            Err("the request has no descriptors".to_owned()),
            Ok((Verdict::Denied, Some(4))),
            Ok((Verdict::Allowed, None)),
            Ok((Verdict::NeverFits, Some(10))),
            Ok((Verdict::Allowed, Some(0))),
        ];
        assert_eq!(results.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn checks_that_need_the_store_share_their_round_trips() {
    let redis = Redis::start();
    let ration = per_user(10).redis(&redis).start();
    let trips = redis.info("total_reads_processed");
    let checks = (0..200).map(|user| costing(1, &[&format!("user={user}")])).collect();
    assert_eq!(call!(&ration, check_many, batch(checks)).unwrap().results.len(), 200);
    let trips = redis.info("total_reads_processed") - trips;
    assert!(trips < 100, "{trips} reads from Redis's sockets");
    assert_eq!(ration.stat("waited"), 200);
}

#[test]
fn a_batch_past_its_bounds_is_refused_whole() {
    let ration = per_user(100_000).start();
    let many = |checks, descriptors| batch(vec![costing(1, &vec!["user=al"; descriptors]); checks]);
    assert_invalid(call!(&ration, check_many, many(1001, 1)), "1001 checks");
    assert_invalid(call!(&ration, check_many, many(1000, 11)), "11000 descriptors");
    assert_invalid(call!(&ration, check_many, CheckManyRequest { domain: "d".repeat(5000), ..many(1, 1) }), "domain");
    assert_eq!(left(&ration, "user=al"), 100_000);
    assert_eq!(call!(&ration, check_many, many(1000, 10)).unwrap().results.len(), 1000);
    assert_eq!(call!(&ration, check_many, many(0, 0)).unwrap().results.len(), 0);
}
