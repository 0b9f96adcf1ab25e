//! A Redis that answers, but with errors.

use std::thread::{scope, sleep};
use std::time::Duration;

use ration_tests::fleet::{sum, wait_until_down, wait_until_up};
use ration_tests::{Ration, Redis, eventually, free_port};

use crate::rig::{Rig, assert_counts_in, shop};

/// The breaker must open, stay open while the fault lasts, and close once.
fn ride_out(rig: &Rig, error: &str, end: impl FnOnce()) {
    let recoveries = || rig.fleet.iter().map(|ration| ration.log().matches("available again").count()).sum::<usize>();
    let before = recoveries();
    wait_until_down(&rig.fleet);
    rig.fleet.iter().for_each(|ration| ration.wait_for_log(error));
    let waited = sum(&rig.fleet, "waited");
    for _ in 0..2 {
        rig.carry_on();
        assert!(!rig.fleet.iter().any(Ration::reaches_store), "{error}");
    }
    assert_eq!((sum(&rig.fleet, "waited"), recoveries()), (waited, before), "{error}");
    end();
    wait_until_up(&rig.fleet);
    eventually("each replica logs one recovery", || recoveries() == before + 3);
}

#[test]
fn a_full_or_read_only_redis_keeps_the_breaker_open() {
    let redis = Redis::start();
    let rig = Rig::start(&shop().redis(&redis));
    redis.run("CONFIG SET maxmemory 1");
    ride_out(&rig, "OOM", || redis.run("CONFIG SET maxmemory 0"));
    redis.run(&format!("REPLICAOF 127.0.0.1 {}", free_port()));
    ride_out(&rig, "read only", || redis.run("REPLICAOF NO ONE"));
    rig.audit("OOM and READONLY", [&redis]).assert_exact();
}

#[test]
fn a_loading_redis_keeps_the_breaker_open() {
    let flags = ["--enable-debug-command", "yes", "--loading-process-events-interval-bytes", "1024"];
    let redis = Redis::builder().args(flags).args(["--rdbcompression", "no"]).start();
    redis.run("DEBUG POPULATE 3000 filler 1024");
    let rig = Rig::start(&shop().redis(&redis));
    redis.run("CONFIG SET key-load-delay 10000");
    scope(|scope| {
        scope.spawn(|| redis.run("DEBUG RELOAD"));
        ride_out(&rig, "loading", || redis.run("CONFIG SET key-load-delay 0"));
    });
    rig.audit("LOADING", [&redis]).assert_exact();
}

#[test]
fn flushed_scripts_and_reset_connections_lose_nothing() {
    let redis = Redis::start();
    let rig = Rig::start(&shop().redis(&redis));
    redis.run("SCRIPT FLUSH");
    rig.carry_on();
    assert_eq!(sum(&rig.fleet, "outage_decisions"), 0);
    for _ in 0..20 {
        redis.run("CLIENT KILL TYPE normal");
        sleep(Duration::from_millis(50));
    }
    rig.audit("NOSCRIPT and resets", [&redis]).assert_exact();
}

#[test]
fn a_policy_that_drops_counts_draws_one_warning() {
    let with = |policy| Redis::builder().args(["--maxmemory", "100mb", "--maxmemory-policy", policy]).start();
    let (safe, evicting) = (with("noeviction"), with("volatile-lru"));
    let (quiet, warned) = (shop().redis(&safe).start(), shop().redis(&evicting).start());
    warned.wait_for_log("volatile-lru");
    evicting.run("CLIENT KILL TYPE normal");
    assert_counts_in(&evicting, &warned, "al");
    assert_eq!([quiet, warned].map(|ration| ration.log().matches("maxmemory-policy").count()), [0, 1]);
}
