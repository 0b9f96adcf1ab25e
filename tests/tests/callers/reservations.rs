//! A reservation holds a budget across a fleet, and is settled once.

use std::time::Duration;

use futures_util::future::join_all;
use ration_proto::v1::*;
use ration_tests::fleet::retire;
use ration_tests::{
    Ration, Redis, Signal, block_on, clear_of_the_hour, eventually, eventually_eq, in_both_stores, per_user,
};
use tonic::Code;

use crate::v1::*;

const COUNTER: &str = "shop:user=al:f3600";

fn fleet(limit: u64, replicas: u64) -> (Redis, Vec<Ration>) {
    let redis = Redis::start();
    let fleet = per_user(limit).redis(&redis).start_fleet(replicas);
    clear_of_the_hour();
    (redis, fleet)
}

/// Sends them all at once, to each replica in turn from `first`.
fn settle_together(fleet: &[Ration], first: usize, requests: Vec<SettleRequest>) -> Vec<Settlement> {
    let calls = requests.into_iter().zip(fleet.iter().map(stub).cycle().skip(first));
    let calls: Vec<_> = calls.map(async |(request, mut stub)| stub.settle(request).await).collect();
    block_on(join_all(calls)).into_iter().map(|answer| answer.unwrap().into_inner().settlement()).collect()
}

#[test]
fn parallel_reservations_never_exceed_the_budget_and_settling_returns_the_rest() {
    let (redis, mut fleet) = fleet(50_000, 3);
    let stubs = fleet.iter().map(stub).cycle().take(200);
    let calls: Vec<_> = stubs.map(async |mut stub| stub.reserve(estimating(1000, &["user=al"])).await).collect();
    let answers = block_on(join_all(calls)).into_iter().map(|answer| answer.unwrap().into_inner());
    let (granted, denied): (Vec<_>, Vec<_>) =
        answers.partition(|answer| answer.decision.as_ref().unwrap().verdict() == Verdict::Allowed);
    // Credit on lease to another replica can keep out the last one.
    assert!((49..=50).contains(&granted.len()), "{} were granted", granted.len());
    assert!(denied.iter().all(|answer| answer.reservation.is_empty()));

    // The first is abandoned, and stays charged.
    let requests: Vec<_> = granted[1..].iter().map(|answer| settling(&answer.reservation, 300)).collect();
    let used = 1000 + 300 * requests.len() as u64;
    assert!(settle_together(&fleet, 1, requests).iter().all(|&settled| settled == Settlement::Settled));
    // Stopping returns the credit on lease.
    retire(&mut fleet);
    assert_eq!(redis.stored_totals().into_iter().collect::<Vec<_>>(), [(COUNTER.to_owned(), used)]);
}

#[test]
fn of_many_settlements_on_many_replicas_one_counts() {
    let (redis, fleet) = fleet(100, 3);
    check(&fleet[0], 30, &["user=al"]);
    for (real, total) in [(2, 32), (25, 57)] {
        let reservation = reserve(&fleet[0], estimating(10, &["user=al"]));
        let mut answers = settle_together(&fleet, 0, vec![settling(&reservation, real); 30]);
        answers.retain(|&answer| answer != Settlement::AlreadySettled);
        assert_eq!(answers, [Settlement::Settled]);
        assert_eq!(try_settle(&fleet[2], &reservation, 0), Ok(Settlement::AlreadySettled));
        assert_eq!(redis.stored_total(COUNTER), total);
    }
}

#[test]
fn a_reservation_outlives_the_replica_that_made_it() {
    let (redis, mut fleet) = fleet(100, 1);
    let reservation = reserve(&fleet[0], estimating(60, &["user=al"]));
    fleet[0].restart();
    settle(&fleet[0], &reservation, 40);
    fleet[0].restart();
    assert_eq!(try_settle(&fleet[0], &reservation, 40), Ok(Settlement::AlreadySettled));
    assert_eq!(redis.stored_total(COUNTER), 40);
}

#[test]
fn settling_in_an_outage_asks_for_a_retry_which_then_counts() {
    let (mut redis, fleet) = fleet(100, 2);
    let reservation = reserve(&fleet[0], estimating(60, &["user=al"]));
    // The claim is on its way when Redis stops, and is granted long after its call has given up.
    redis.signal(Signal::Stop);
    for ration in [&fleet[0], &fleet[0], &fleet[1]] {
        assert_eq!(try_settle(ration, &reservation, 10), Err(Code::Unavailable));
    }
    redis.signal(Signal::Continue);
    let mut answer = Err(Code::Unavailable);
    eventually("the store answers", || {
        answer = try_settle(&fleet[1], &reservation, 10);
        answer != Err(Code::Unavailable)
    });
    assert_eq!(answer, Ok(Settlement::Settled));
    eventually_eq(|| redis.stored_total(COUNTER), 10);
}

#[test]
fn an_expired_reservation_stays_charged() {
    in_both_stores(per_user(100), |ration| {
        let reservation = reserve(ration, ReserveRequest { ttl_seconds: 1, ..estimating(60, &["user=al"]) });
        std::thread::sleep(Duration::from_millis(1100));
        assert_eq!(try_settle(ration, &reservation, 0), Ok(Settlement::Expired));
        assert_eq!(left(ration, "user=al"), 40);
    });
}

#[test]
fn a_refused_call_neither_charges_nor_uses_up_the_reservation() {
    in_both_stores(per_user(100), |ration| {
        let lasting = ReserveRequest { ttl_seconds: 86_401, ..estimating(1, &["user=al"]) };
        assert_invalid(call!(ration, reserve, lasting), "86400");
        let huge = format!("user={}", "x".repeat(70_000));
        assert_invalid(call!(ration, reserve, estimating(1, &["user=al", &huge])), "65536");

        let own_cost = ReserveRequest { descriptors: vec![descriptor("user=al", Some(60))], ..estimating(0, &[]) };
        let token = reserve(ration, own_cost);
        let each = |costs: &[u64]| SettleRequest { cost: None, descriptor_costs: costs.into(), ..settling(&token, 0) };
        for (request, cause) in [
            (settling("", 1), "empty"),
            (settling("r9.AAAA", 1), "version"),
            (settling(&token[..token.len() - 4], 1), "cut short"),
            (settling(&token, 1), "cost of its own"),
            (each(&[]), "either"),
            (SettleRequest { cost: Some(1), ..each(&[1]) }, "either"),
            (each(&[1, 2]), "1, not 2"),
        ] {
            assert_invalid(call!(ration, settle, request), cause);
        }
        assert_eq!(call!(ration, settle, each(&[5])).unwrap().settlement(), Settlement::Settled);
        assert_eq!(left(ration, "user=al"), 95);
    });
}
