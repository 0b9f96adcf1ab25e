//! Redis Cluster.

use std::thread::sleep;
use std::time::{Duration, Instant};

use ration_tests::fleet::{sum, wait_until_down, wait_until_up};
use ration_tests::topologies::{Cluster, primary};
use ration_tests::{Redis, Signal, Verdict, eventually, within};

use crate::rig::{Rig, impatient_shop, shop};

/// Where the fleet's own keys are.
const FLEET_SLOT: &str = "136";

#[test]
fn keys_spread_over_every_node_and_survive_a_resharding() {
    let cluster = Cluster::start();
    let rig = Rig::start(&cluster.serve(impatient_shop()));
    assert_eq!([0, 1, 2].map(|node| cluster.used_slots(node).len()), [20; 3]);
    assert!(cluster.nodes.iter().all(|node| node.stored_totals().len() >= 10));

    // One slot stays half moved until its breakers open.
    cluster.move_slot(FLEET_SLOT, 0, 1, || {
        wait_until_down(&rig.fleet);
        rig.carry_on();
    });
    cluster.used_slots(0).iter().for_each(|slot| cluster.move_slot(slot, 0, 2, || sleep(Duration::from_millis(30))));
    assert!(cluster.nodes[0].stored_totals().is_empty());
    assert!(rig.fleet.iter().all(|ration| !ration.log().contains("lost data")));
    rig.audit("Cluster, resharding", &cluster.nodes).assert_exact();
}

#[test]
fn a_frozen_node_delays_only_its_own_keys() {
    let mut cluster = Cluster::start();
    let fleet = [cluster.serve(shop()).env("MAX_WAIT", "1s").start()];
    let hit = |key: &String| fleet[0].hit("shop", key.trim_start_matches("shop:").trim_end_matches(":f3600"));
    (0..60).for_each(|key| assert!(hit(&format!("cold={key}")).allowed()));
    let keys: Vec<Vec<_>> = cluster.nodes.iter().map(|node| node.stored_totals().into_keys().collect()).collect();
    // Each reading is itself a connection.
    let connections = |cluster: &Cluster| [1, 2].map(|node| cluster.nodes[node].info("total_connections_received"));
    let (before, degraded) = (connections(&cluster), sum(&fleet, "outage_decisions"));

    cluster.nodes[0].signal(Signal::Stop);
    fleet[0].wait_for_log("no reply in time");
    keys[1..].iter().flatten().for_each(|key| assert_eq!(hit(key).remaining(), [248]));
    assert_eq!((sum(&fleet, "outage_decisions"), connections(&cluster)), (degraded, before.map(|count| count + 1)));
    assert!(hit(&keys[0][0]).allowed());
    assert_eq!(sum(&fleet, "outage_decisions"), degraded + 1);

    cluster.nodes[0].signal(Signal::Continue);
    wait_until_up(&fleet);
    eventually("the hit is delivered", || cluster.nodes[0].stored_total(&keys[0][0]) == 2);
    assert_eq!(fleet[0].log().matches("Redis is unavailable").count(), 1);
}

#[test]
fn a_flush_is_a_reset_and_an_idle_replica_is_quiet() {
    let cluster = Cluster::start();
    let ration = cluster.serve(shop()).start();
    assert_eq!(ration.admitted("shop", "quota=al", 5), 5);
    eventually("every lane has a record", || (0..3).all(|node| cluster.used_slots(node).len() == 20));
    cluster.nodes.iter().for_each(|node| node.run("FLUSHALL"));

    let requests = || cluster.nodes.iter().map(|node| node.info("total_reads_processed")).sum::<u64>();
    let (before, start) = (requests(), Instant::now());
    sleep(Duration::from_secs(2));
    let rate = (requests() - before) as f64 / start.elapsed().as_secs_f64();
    println!("Cluster, idle: {rate:.0} requests a second from one replica to three nodes");
    assert!(rate < 40.0);
    assert_eq!(ration.hit("shop", "quota=al").remaining(), [89]);
}

#[test]
fn an_idle_fleet_keeps_its_heartbeat_when_the_slot_moves() {
    let cluster = Cluster::start();
    let _fleet = cluster.serve(shop()).start_fleet(2);
    cluster.move_slot(FLEET_SLOT, 0, 1, || ());
    let key: Vec<String> = cluster.nodes[1].query(&["KEYS", "*#replicas"]);
    cluster.nodes[1].run(&format!("DEL {}", key[0]));
    // Before the slot map's next routine reading.
    within(Duration::from_secs(6), "both replicas beat", || cluster.nodes[1].query::<u64>(&["ZCARD", &key[0]]) == 2);
}

#[test]
fn a_planned_failover_loses_nothing() {
    let cluster = Cluster::of(vec![primary(); 4], 60_000);
    let rig = Rig::start(&cluster.serve(shop()));
    cluster.nodes[3].run("CLUSTER FAILOVER");
    eventually("the roles are swapped", || cluster.nodes[0].says("INFO", "role:slave"));
    rig.audit("Cluster, planned failover", &cluster.nodes[1..]).assert_exact();
}

#[test]
#[ignore = "timed, and waits for an election: run `.ci/long faults`"]
fn a_dead_or_frozen_node_is_replaced() {
    for frozen in [false, true] {
        let mut cluster = Cluster::of(vec![primary(); 4], 2000);
        let rig = Rig::start(&cluster.serve(impatient_shop()));
        if frozen {
            cluster.nodes[0].signal(Signal::Stop)
        } else {
            cluster.nodes[0].kill()
        }
        eventually("the replica is promoted", || cluster.nodes[3].says("INFO", "role:master"));
        let promoted = Instant::now();
        wait_until_up(&rig.fleet);
        let (name, took) = (format!("Cluster, node {}", if frozen { "frozen" } else { "killed" }), promoted.elapsed());
        println!("{name}: rejoined {took:.1?} after the promotion");
        assert!(took < Duration::from_secs(3));
        rig.audit(&name, &cluster.nodes[1..]).assert_nearly_exact();
    }
}

#[test]
fn the_wrong_type_is_named_in_the_log() {
    let (cluster, single) = (Cluster::start(), Redis::start());
    shop().redis(&single).env("REDIS_TYPE", "cluster").start().wait_for_log("unset REDIS_TYPE");
    let as_sentinel = shop().env("REDIS_TYPE", "sentinel").env("REDIS_URL", format!("main,{}", single.address));
    as_sentinel.start().wait_for_log("this server is no sentinel");
    let ration = shop().redis(&cluster.nodes[0]).start();
    ration.admitted("shop", "cold=al", 1);
    ration.admitted("shop", "cold=bo", 1);
    ration.wait_for_log("REDIS_TYPE=cluster");
    assert!(!ration.reaches_store());
}
