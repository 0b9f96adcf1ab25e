//! Redis killed, frozen and cut off, for longer than a window.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use ration_tests::fleet::{sum, wait_until_down, wait_until_up};
use ration_tests::load::Keys;
use ration_tests::{Ration, Redis, Signal, Verdict, eventually_eq, free_address};

use crate::proxy::Proxy;
use crate::rig::{Rig, assert_counts_in, impatient_shop, paced, shop};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Killed,
    KilledAndEmptied,
    Frozen,
    /// Redis carries out each batch, and each repeat of it, but no reply arrives.
    CutOff,
}

struct Figures {
    /// Of cold keys, from a second into the outage.
    p99: Duration,
    rejoined_after: Duration,
    /// The most that a replica's memory grew in the second half of the outage.
    growth: u64,
}

fn survive(fault: Fault, length: Duration) -> Figures {
    let saves = if fault == Fault::Killed { "yes" } else { "no" };
    let mut redis = Redis::builder().args(["--appendonly", saves, "--appendfsync", "no"]).start();
    let proxy = Proxy::start(redis.address, Duration::ZERO);
    let address = if fault == Fault::CutOff { proxy.address } else { redis.address };
    let rig = Rig::start(&impatient_shop().env("REDIS_URL", address));
    // The last replica knows that 60 are left.
    assert_eq!(rig.fleet.iter().map(|ration| ration.admitted("shop", "quota=al", 10)).sum::<u64>(), 30);

    let began = SystemTime::now();
    match fault {
        Fault::Killed | Fault::KilledAndEmptied => redis.kill(),
        Fault::Frozen => redis.signal(Signal::Stop),
        Fault::CutOff => proxy.lose_replies(true),
    }
    wait_until_down(&rig.fleet);
    let burst = paced(&rig.fleet, "burst", Keys::uniform(1), 150).spawn();
    let shares: Vec<_> = rig.fleet.iter().map(|ration| ration.admitted("shop", "quota=al", 40)).collect();
    assert_eq!(shares, [80, 70, 60].map(|left: u64| left.div_ceil(3)), "a third of what each last knew to be left");
    assert_eq!(rig.fleet[0].admitted("shop", "burst=ended", 10), 10);

    let memory = || rig.fleet.iter().map(|ration| ration.resident_bytes()).collect::<Vec<_>>();
    sleep(length / 2);
    let midway = memory();
    sleep(length / 2);
    let growth = memory().iter().zip(midway).map(|(end, midway)| end.saturating_sub(midway)).max().unwrap();
    let (burst, ended) = (burst.stop(), SystemTime::now());
    assert!(!rig.fleet.iter().any(Ration::reaches_store));
    match fault {
        Fault::Killed | Fault::KilledAndEmptied => redis.restart(),
        Fault::Frozen => redis.signal(Signal::Continue),
        Fault::CutOff => proxy.lose_replies(false),
    }
    let returned = Instant::now();
    wait_until_up(&rig.fleet);
    let rejoined_after = returned.elapsed();

    eventually_eq(|| redis.stored_total("shop:quota=al:f3600"), 30 + shares.iter().sum::<u64>());
    assert_eq!(rig.fleet[1].hit("shop", "burst=ended").remaining(), [29], "debt of an ended window is dropped");
    let second = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap().as_secs();
    let bound = 30 * (second(ended) - second(burst.started) + 1);
    println!(
        "{fault:?}: a limit of 30 a second admitted {} of {}, with a bound of {bound}",
        burst.admitted(),
        burst.calls.len()
    );
    assert!(burst.failed() == 0 && (30..=bound).contains(&burst.admitted()));
    assert!(sum(&rig.fleet, "outage_decisions") > 0);

    let audit = rig.audit(&format!("{fault:?}"), [&redis]);
    if fault == Fault::KilledAndEmptied {
        audit.assert_nearly_exact()
    } else {
        audit.assert_exact()
    }
    Figures { p99: audit.cold.during(began + Duration::from_secs(1)..ended).latency(0.99), rejoined_after, growth }
}

const TWO_WINDOWS: Duration = Duration::from_secs(2);

#[test]
fn a_killed_redis_gets_each_hit_once() {
    survive(Fault::Killed, TWO_WINDOWS);
}

#[test]
fn a_redis_that_restarts_empty_gets_its_counts_back() {
    survive(Fault::KilledAndEmptied, TWO_WINDOWS);
}

#[test]
fn a_frozen_redis_gets_each_hit_once() {
    survive(Fault::Frozen, TWO_WINDOWS);
}

#[test]
fn a_batch_whose_reply_is_lost_counts_once() {
    survive(Fault::CutOff, TWO_WINDOWS);
}

#[test]
#[ignore = "timed, and takes a minute: run `.ci/long faults`"]
fn a_long_outage_leaves_latency_and_memory_flat() {
    for fault in [Fault::Killed, Fault::KilledAndEmptied, Fault::Frozen, Fault::CutOff] {
        let Figures { p99, rejoined_after, growth } = survive(fault, Duration::from_secs(10));
        println!("{fault:?}: p99 {p99:.1?}, memory grew {} KiB, rejoined after {rejoined_after:.1?}", growth >> 10);
        assert!(p99 < Duration::from_millis(50) && rejoined_after < Duration::from_secs(3) && growth < 4 << 20);
    }
}

#[test]
fn a_replica_starts_without_redis_and_joins_when_it_appears() {
    let address = free_address();
    let fleet: [Ration; 1] = [impatient_shop().env("REDIS_URL", address).start()];
    assert_eq!(fleet[0].admitted("shop", "quota=al", 50), 45, "two replicas are expected");
    fleet[0].wait_for_log("outage allowance");

    let redis = Redis::builder().start_at(address);
    eventually_eq(|| redis.stored_total("shop:quota=al:f3600"), 45);
    wait_until_up(&fleet);
    assert_eq!(fleet[0].admitted("shop", "quota=al", 50), 45);
}

#[test]
fn flushing_a_running_redis_is_a_reset() {
    let redis = Redis::start();
    let ration = shop().redis(&redis).start();
    assert_eq!(ration.admitted("shop", "quota=al", 5), 5);
    redis.run("FLUSHALL");
    assert_counts_in(&redis, &ration, "bo");
    assert_eq!(ration.hit("shop", "quota=al").remaining(), [89]);
}
