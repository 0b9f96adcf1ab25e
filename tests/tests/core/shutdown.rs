//! Stopping on SIGTERM or SIGHUP.

use std::thread;
use std::time::Duration;

use ration_tests::load::{Keys, Load};
use ration_tests::{
    Http, Redis, Signal, Verdict, block_on, channel, clear_of_the_hour, eventually, eventually_eq, per_user, request,
};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::grpc_services::health;

#[test]
fn credit_goes_back_so_redis_holds_exactly_what_was_admitted() {
    clear_of_the_hour();
    let redis = Redis::start();
    let mut ration = per_user(1_000_000_000).redis(&redis).start();
    let mut load = Load { calls: 1000, keys: Keys::in_turn(1), ..Load::new([ration.grpc], "shop", &["user={}"]) };
    let (stored, mut admitted) = (|| redis.stored_total("shop:user=000000000:f3600"), 0);
    eventually("the replica holds credit", || {
        admitted += load.run().admitted();
        stored() > admitted
    });

    assert_eq!(ration.terminate().code(), Some(0));
    assert_eq!(stored(), admitted);
}

#[test]
fn health_fails_and_calls_are_still_answered_until_a_second_signal() {
    for signal in [Signal::Terminate, Signal::HangUp] {
        let mut ration = per_user(5).env("DRAIN_DELAY", "10m").start();
        ration.signal(signal);
        eventually_eq(|| Http::get(ration.http, "/healthcheck").send().status, 500);
        for service in ["", "ratelimit"] {
            eventually_eq(|| health(&ration, service).unwrap(), ServingStatus::NotServing);
        }
        assert!(ration.hit("shop", "user=al").allowed());
        assert!(ration.terminate().success());
    }
}

#[test]
fn a_call_waiting_for_redis_is_finished() {
    clear_of_the_hour();
    let redis = Redis::start();
    let mut ration = per_user(5).redis(&redis).start();
    assert!(ration.hit("shop", "user=bo").allowed());
    let client = ration.client().clone();

    // While paused, Redis holds back scripts but still says who is waiting.
    redis.query::<()>(&["CLIENT", "PAUSE", "30000", "WRITE"]);
    let call = thread::spawn(move || client.try_decide(&request("shop", &["user=al"])));
    eventually("a batch waits", || redis.info("blocked_clients") > 0);
    thread::sleep(Duration::from_millis(200));
    ration.signal(Signal::Terminate);
    thread::sleep(Duration::from_millis(200));
    redis.query::<()>(&["CLIENT", "UNPAUSE"]);

    assert!(call.join().unwrap().unwrap().allowed());
    assert_eq!(ration.wait_for_exit().code(), Some(0));
    assert_eq!(redis.stored_total("shop:user=al:f3600"), 1);
}

#[test]
fn an_open_health_watch_does_not_block_the_exit() {
    let mut ration = per_user(5).start();
    let mut client = HealthClient::new(channel(ration.grpc));
    let mut watch = block_on(client.watch(HealthCheckRequest::default())).unwrap().into_inner();
    assert_eq!(block_on(watch.message()).unwrap().unwrap().status(), ServingStatus::Serving);
    assert_eq!(ration.terminate().code(), Some(0));
}
