//! Replicas that die, and replicas that are replaced.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use ration_tests::fleet::{retire, sum};
use ration_tests::load::{Keys, Load};
use ration_tests::{Envoy, Redis, Signal, Upstream, eventually, eventually_eq, fixed_window, free_address};
use serde_json::json;

use crate::rig::{paced, shop};

#[test]
fn a_killed_replica_does_not_let_the_limit_be_passed() {
    const LIMIT: u64 = 4000;
    let redis = Redis::start();
    let mut fleet = shop().config(fixed_window("shop", "user", LIMIT, "hour")).redis(&redis).start_fleet(3);
    let load = Load { calls: LIMIT + 1000, ..paced(&fleet, "user", Keys::uniform(1), 2000) }.spawn();
    eventually("leases are out", || sum(&fleet, "decisions") > LIMIT / 4);
    fleet[2].kill();
    let tally = load.join();
    eventually_eq(|| fleet[0].stat("replicas"), 2);
    retire(&mut fleet[..2]);

    let (admitted, stored) = (tally.admitted(), redis.stored_total("shop:user=000000000:f3600"));
    println!(
        "Replica killed: {admitted} admitted of a limit of {LIMIT}, {} in flight failed; Redis holds {stored}",
        tally.failed()
    );
    assert!(admitted <= stored && stored <= LIMIT);
    assert!(admitted + tally.failed() >= LIMIT * 99 / 100, "only its credit is lost");
}

#[test]
fn a_rolling_restart_behind_envoy_fails_no_call_and_loses_no_count() {
    let (redis, upstream, address) = (Redis::start(), Upstream::start(), free_address());
    let builder = shop().config(fixed_window("shop", "user", 1_000_000, "hour")).env("DRAIN_DELAY", "1500ms");
    let mut fleet = builder.redis(&redis).start_fleet(3);
    // The health check stands in for Kubernetes taking a pod out of its endpoints.
    let mut cluster = Envoy::grpc_cluster("ration", fleet.iter().map(|ration| ration.grpc));
    cluster["health_checks"] = json!([{
        "grpc_health_check": {}, "timeout": "10s", "interval": "0.1s", "no_traffic_interval": "0.1s",
        "healthy_threshold": 1, "unhealthy_threshold": 1,
    }]);
    let config = Envoy::per_user_config(address, &upstream, &[cluster]);
    let envoy = Envoy::start(address, &config);

    let (is_done, start) = (AtomicBool::new(false), Instant::now());
    let statuses: Vec<u16> = scope(|scope| {
        let visit = || {
            let mut statuses = Vec::new();
            while !is_done.load(Relaxed) && start.elapsed() < Duration::from_secs(60) {
                statuses.push(envoy.get("/").header("x-user", "al").send().status);
                sleep(Duration::from_millis(5));
            }
            statuses
        };
        let visitors = [(); 3].map(|()| scope.spawn(visit));
        for ration in &mut fleet {
            eventually("it has traffic", || ration.stat("decisions") > 20);
            assert!(ration.terminate().success());
            ration.restart();
            eventually("its successor has traffic", || ration.stat("decisions") > 20);
        }
        is_done.store(true, Relaxed);
        visitors.into_iter().flat_map(|visitor| visitor.join().unwrap()).collect()
    });
    fleet.iter_mut().for_each(|ration| ration.signal(Signal::Interrupt));
    fleet.iter_mut().for_each(|ration| assert!(ration.wait_for_exit().success()));

    let (failed, stored) =
        (statuses.iter().filter(|&&status| status != 200).count(), redis.stored_total("shop:user=al:f3600"));
    println!("Rolling restart: {} requests, {failed} failed; Redis holds {stored}", statuses.len());
    assert_eq!((failed, stored), (0, statuses.len() as u64));
}
