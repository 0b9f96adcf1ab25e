//! Wall clocks that are wrong, or that step. libfaketime shifts them for one process.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use ration_tests::topologies::Cluster;
use ration_tests::{Http, Ration, RationBuilder, Redis, RedisBuilder, Verdict, eventually};
use tempfile::NamedTempFile;

use crate::rig::shop;

const HOUR: i64 = 3600;

struct WallClock(NamedTempFile);

impl WallClock {
    fn ahead_by(seconds: i64) -> Self {
        let clock = Self(NamedTempFile::new().unwrap());
        clock.set(seconds);
        clock
    }

    fn set(&self, seconds_ahead: i64) {
        let draft = NamedTempFile::new().unwrap();
        fs::write(&draft, format!("{seconds_ahead:+}\n")).unwrap();
        draft.persist(self.0.path()).unwrap();
    }

    fn variables(&self) -> [(&str, String); 4] {
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(fs::exists(&library).unwrap(), "{library} is missing: `apt-get install faketime`");
        [
            ("LD_PRELOAD", library),
            ("FAKETIME_TIMESTAMP_FILE", self.0.path().display().to_string()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ]
    }

    fn replica(&self) -> RationBuilder {
        self.variables().into_iter().fold(shop(), |builder, (name, value)| builder.env(name, value))
    }

    /// Debian's Redis hangs at start under libfaketime.
    fn redis(&self) -> RedisBuilder {
        let builder = Redis::builder().program("valkey-server");
        self.variables().into_iter().fold(builder, |builder, (name, value)| builder.env(name, value))
    }
}

/// The hour by a replica's wall clock, from the `Date` of a reply, which shows that the shift works.
fn hour(ration: &Ration) -> String {
    Http::get(ration.http, "/healthcheck").send().header("date").unwrap()[..19].to_owned()
}

fn seconds(redis: &Redis) -> i64 {
    redis.query::<(i64, i64)>(&["TIME"]).0
}

/// A limit of 30 a second denies, and then admits again.
#[track_caller]
fn assert_windows_turn(ration: &Ration, key: &str) {
    for _ in 0..2 {
        eventually("the limit denies", || ration.admitted("shop", key, 31) < 31);
        eventually("the window turns", || ration.hit("shop", key).allowed());
    }
}

#[test]
#[ignore = "needs libfaketime: run `.ci/long faults`"]
fn skewed_and_stepping_replicas_share_one_limit() {
    let redis = Redis::start();
    let clocks = [-5 * HOUR, 0, 5 * HOUR].map(WallClock::ahead_by);
    let fleet = clocks.each_ref().map(|clock| clock.replica().redis(&redis).start());
    let admitted = || fleet.iter().map(|ration| ration.admitted("shop", "quota=al", 20)).sum::<u64>();
    assert_ne!(hour(&fleet[0]), hour(&fleet[2]));
    assert_eq!(admitted(), 60);
    clocks.iter().zip([48 * HOUR, -48 * HOUR, 0]).for_each(|(clock, step)| clock.set(step));
    assert_eq!([admitted(), admitted()], [30, 0]);
    fleet.iter().for_each(|ration| assert_windows_turn(ration, "burst=al"));
}

#[test]
#[ignore = "needs libfaketime: run `.ci/long faults`"]
fn without_redis_a_step_neither_resets_nor_freezes_a_limit() {
    let clock = WallClock::ahead_by(0);
    let ration = clock.replica().start();
    assert_eq!(ration.admitted("shop", "quota=al", 100), 90);
    let before = hour(&ration);
    for step in [5 * HOUR, -5 * HOUR] {
        clock.set(step);
        eventually("the wall clock has stepped", || hour(&ration) != before);
        assert_windows_turn(&ration, "burst=al");
        assert_eq!(ration.admitted("shop", "quota=al", 1), 0);
    }
}

#[test]
#[ignore = "needs libfaketime and Valkey: run `.ci/long faults`"]
fn a_step_back_of_rediss_clock_neither_resets_nor_freezes_a_limit() {
    let clock = WallClock::ahead_by(0);
    let redis = clock.redis().start();
    let fleet = shop().redis(&redis).start_fleet(2);
    assert_eq!(fleet[0].admitted("shop", "quota=al", 50), 50);
    fleet[0].admitted("shop", "burst=al", 40);
    let before = seconds(&redis);
    clock.set(-5 * HOUR);
    eventually("Redis has seen the step", || seconds(&redis) < before - HOUR);
    sleep(Duration::from_secs(1));
    assert_windows_turn(&fleet[0], "burst=al");
    assert_eq!(fleet[1].admitted("shop", "quota=al", 50), 40);
}

#[test]
#[ignore = "needs libfaketime and Valkey: run `.ci/long faults`"]
fn cluster_nodes_need_not_agree_on_the_time() {
    let clocks = [0, 5 * HOUR, -5 * HOUR].map(WallClock::ahead_by);
    let cluster = Cluster::of(clocks.iter().map(WallClock::redis).collect(), 60_000);
    let fleet = cluster.serve(shop()).start_fleet(2);
    assert!(seconds(&cluster.nodes[1]) - seconds(&cluster.nodes[2]) > 9 * HOUR);
    for (ration, left) in fleet.iter().cycle().zip([89, 88, 87]) {
        (0..30).for_each(|key| assert_eq!(ration.hit("shop", &format!("quota={key}")).remaining(), [left]));
    }
    assert!(cluster.nodes.iter().all(|node| !node.stored_totals().is_empty()));
}
