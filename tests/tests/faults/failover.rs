//! A new primary, named by sentinels or behind the same address.

use std::time::{Duration, Instant};

use ration_tests::fleet::{wait_until_down, wait_until_up};
use ration_tests::topologies::{Sentinels, primary, replica_of};
use ration_tests::{Redis, Signal, eventually, eventually_eq};

use crate::proxy::Proxy;
use crate::rig::{Rig, assert_counts_in, impatient_shop, shop};

fn wait_for_promotion(redis: &Redis) -> Instant {
    eventually("the replica is promoted", || redis.says("INFO", "role:master"));
    Instant::now()
}

#[test]
fn sentinels_are_followed_while_the_old_primary_still_takes_writes() {
    // It cannot be demoted.
    let old = primary().config("rename-command SLAVEOF \"\"\nrename-command REPLICAOF \"\"\n").start();
    let new = replica_of(&old);
    let mut sentinels = Sentinels::start(&old, "30000");
    let rig = Rig::start(&sentinels.serve(shop()));

    sentinels.0[0].signal(Signal::Stop);
    sentinels.0[1].run("SENTINEL FAILOVER main");
    rig.fleet.iter().for_each(|ration| ration.wait_for_log(&new.address.to_string()));
    // It wakes up still naming the old primary.
    sentinels.0[0].signal(Signal::Continue);
    rig.carry_on();
    rig.fleet.iter().zip(["a", "b", "c"]).for_each(|(ration, key)| assert_counts_in(&new, ration, key));
    assert!(old.says("INFO", "role:master"));
    assert!(rig.fleet.iter().all(|ration| ration.log().matches("using the primary").count() == 2));
    rig.audit("Sentinel, forced failover", [&new]).assert_nearly_exact();
}

#[test]
#[ignore = "timed, and waits for an election: run `.ci/long faults`"]
fn sentinels_replace_a_dead_or_frozen_primary() {
    for frozen in [false, true] {
        let mut old = primary().start();
        let new = replica_of(&old);
        let sentinels = Sentinels::start(&old, "1000");
        let rig = Rig::start(&sentinels.serve(impatient_shop()));
        if frozen {
            old.signal(Signal::Stop)
        } else {
            old.kill()
        }
        wait_until_down(&rig.fleet);
        let promoted = wait_for_promotion(&new);
        wait_until_up(&rig.fleet);
        let (name, took) =
            (format!("Sentinel, primary {}", if frozen { "frozen" } else { "killed" }), promoted.elapsed());
        println!("{name}: rejoined {took:.1?} after the promotion");
        assert!(took < Duration::from_secs(3));
        rig.audit(&name, [&new]).assert_nearly_exact();
    }
}

#[test]
fn an_address_is_followed_to_a_new_primary_that_lags() {
    let old = primary().start();
    let new = replica_of(&old);
    let proxy = Proxy::start(old.address, Duration::ZERO);
    let rig = Rig::start(&shop().env("REDIS_URL", proxy.address));

    new.run("REPLICAOF NO ONE");
    proxy.move_to(new.address);
    rig.fleet.iter().for_each(|ration| assert_eq!(ration.admitted("shop", "quota=al", 10), 10));
    rig.carry_on();
    // The old one keeps its connections, and answers READONLY on them.
    old.run(&format!("REPLICAOF 127.0.0.1 {}", new.address.port()));
    rig.fleet.iter().for_each(|ration| ration.wait_for_log("restoring"));
    eventually_eq(|| new.stored_total("shop:quota=al:f3600"), 30);
    rig.audit("Moved address", [&new]).assert_nearly_exact();
}
