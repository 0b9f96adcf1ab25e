//! Redis 50 ms away, or further.

use std::time::Duration;

use ration_tests::fleet::{retire, sum, wait_until_up};
use ration_tests::load::{Keys, Load, Tally};
use ration_tests::{Ration, Redis, eventually};

use crate::proxy::Proxy;
use crate::rig::{impatient_shop, paced, shop};

const ROUND_TRIP: Duration = Duration::from_millis(50);

/// Returns the calls, and how many of them waited for Redis.
fn measure(name: &str, fleet: &[Ration], load: &mut Load) -> (Tally, u64) {
    let before = sum(fleet, "waited");
    let tally = load.run();
    let (waited, [p50, p99]) = (sum(fleet, "waited") - before, [0.5, 0.99].map(|quantile| tally.latency(quantile)));
    println!("50 ms away, {name}: p50 {p50:.1?}, p99 {p99:.1?}, {waited} of {} waited", tally.calls.len());
    assert_eq!(tally.failed(), 0);
    (tally, waited)
}

#[test]
#[ignore = "timed: run `.ci/long faults`"]
fn busy_keys_keep_local_latency() {
    let redis = Redis::start();
    let proxy = Proxy::start(redis.address, ROUND_TRIP);
    let fleet = shop().env("REDIS_URL", proxy.address).start_fleet(3);
    let mut busy = Load { calls: 4500, ..paced(&fleet, "busy", Keys::uniform(4), 1500) };
    busy.run();
    let (tally, waited) = measure("busy keys", &fleet, &mut busy);
    assert!(tally.latency(0.99) < ROUND_TRIP && waited < 45);

    let mut cold = Load { calls: 600, ..paced(&fleet, "cold", Keys::always_new(), 600) };
    assert!(measure("new keys", &fleet, &mut cold).0.latency(0.5) >= ROUND_TRIP);
}

#[test]
fn with_an_overshoot_margin_cold_keys_do_not_wait_and_stay_within_it() {
    let redis = Redis::start();
    let proxy = Proxy::start(redis.address, ROUND_TRIP);
    let mut fleet = shop().env("REDIS_URL", proxy.address).env("MAX_OVERSHOOT", "10%").start_fleet(3);
    let mut cold = Load { calls: 1000, ..paced(&fleet, "cold", Keys::always_new(), 1000) };
    assert_eq!(measure("new keys with a margin of 10%", &fleet, &mut cold).1, 0);

    let tally = Load { calls: 1500, ..paced(&fleet, "quota", Keys::uniform(5), 1500) }.run();
    println!(
        "50 ms away, 5 keys with a limit of 90 and a margin of 10%: {} admitted, with a bound of 495",
        tally.admitted()
    );
    assert_eq!((tally.over_admitted(99), tally.falsely_denied(90), tally.failed()), (0, 0, 0));
    retire(&mut fleet);
    assert_eq!(redis.stored_totals().values().sum::<u64>(), 1000 + tally.admitted());
}

#[test]
fn a_wait_shorter_than_the_round_trip_is_no_outage() {
    let redis = Redis::start();
    let proxy = Proxy::start(redis.address, ROUND_TRIP);
    let fleet = [shop().env("REDIS_URL", proxy.address).env("MAX_WAIT", "10ms").start()];
    wait_until_up(&fleet);
    eventually("a busy key is decided on its lease", || {
        let before = sum(&fleet, "outage_decisions");
        fleet[0].admitted("shop", "busy=al", 20) == 20 && sum(&fleet, "outage_decisions") == before
    });
}

#[test]
fn a_redis_that_always_answers_late_is_named_in_the_log() {
    let redis = Redis::start();
    let proxy = Proxy::start(redis.address, Duration::from_millis(300));
    let ration = impatient_shop().env("REDIS_URL", proxy.address).start();
    ration.wait_for_log(&format!("{}: no reply in time", proxy.address));
    assert!(!ration.reaches_store());
}
