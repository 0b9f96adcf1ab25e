//! Stopping while clients hold on.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use ration_tests::http2::GOAWAY;
use ration_tests::load::Load;
use ration_tests::{Http, Ration, SHOULD_RATE_LIMIT, Signal, block_on, channel, eventually, eventually_eq};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::shop;
use crate::wire::{Wire, connect};

/// One that never speaks, one in the middle of an HTTP body, and one in the middle of a call.
fn stubborn_clients(ration: &Ration) -> ([TcpStream; 2], Wire) {
    let (silent, mut uploading, mut calling) = (connect(ration.grpc), connect(ration.http), Wire::connect(ration.grpc));
    uploading.write_all(b"POST /json HTTP/1.1\r\nhost: ration\r\ncontent-length: 100\r\n\r\n{").unwrap();
    calling.open(SHOULD_RATE_LIMIT);
    assert!(calling.is_served());
    ([silent, uploading], calling)
}

#[test]
fn sigterm_fails_health_serves_on_sends_goaway_and_exits_in_time() {
    let mut ration = shop().without_env("DRAIN_DELAY").start();
    let (_sockets, mut calling) = stubborn_clients(&ration);
    let mut health = HealthClient::new(channel(ration.grpc));
    let mut watch = block_on(health.watch(HealthCheckRequest::default())).unwrap().into_inner();
    let mut next_status = || block_on(watch.message()).map(|message| message.unwrap().status());
    assert_eq!(next_status().unwrap(), ServingStatus::Serving);
    let load = Load { rate: Some(500.0), ..Load::new([ration.grpc], "shop", &["user={}"]) }.spawn();
    eventually("the load is under way", || ration.stat("decisions") > 20);

    let signalled = Instant::now();
    ration.signal(Signal::Terminate);
    assert_eq!(next_status().unwrap(), ServingStatus::NotServing);
    eventually_eq(|| Http::get(ration.http, "/healthcheck").send().status, 500);
    assert!(Wire::connect(ration.grpc).is_served());

    while calling.read().unwrap().kind != GOAWAY {}
    assert!(signalled.elapsed() >= Duration::from_secs(5));
    assert_eq!(next_status().unwrap_err().code(), tonic::Code::Unavailable);
    assert!(ration.wait_for_exit().success());
    assert!(signalled.elapsed() < Duration::from_secs(12));
    assert_eq!(load.stop().failed(), 0);
}

#[test]
fn ctrl_c_waits_for_nobody() {
    let mut ration = shop().env("DRAIN_DELAY", "60s").start();
    let _clients = stubborn_clients(&ration);
    let signalled = Instant::now();
    ration.signal(Signal::Interrupt);
    assert!(ration.wait_for_exit().success());
    assert!(signalled.elapsed() < Duration::from_secs(3), "as long as SIGTERM gives connections");
}
