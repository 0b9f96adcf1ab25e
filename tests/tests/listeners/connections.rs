//! How many connections are kept, for how long, and how their answers are written.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use ration_tests::http2::{GOAWAY, PING};
use ration_tests::{Http, Process, assign_ports, program, ration_binary};

use crate::tls::{Files, secure};
use crate::wire::{Wire, connect, hit};
use crate::{denying_with_body, shop};

#[test]
fn silent_connections_push_out_each_other_and_not_a_caller() {
    let ration = shop().env("MAX_CONNECTIONS", 20).start();
    let mut caller = Wire::connect(ration.grpc);
    assert!(caller.is_served());
    let silent: Vec<_> = (0..100).flat_map(|_| [ration.grpc, ration.http]).map(connect).collect();

    assert!(Wire::connect(ration.grpc).is_served() && caller.is_served());
    assert_eq!(Http::get(ration.http, "/healthcheck").send().status, 200);
    assert!(ration.open_files() < 80);
    ration.wait_for_log("the listener is full");
    drop(silent);
}

#[test]
fn a_flood_on_one_port_leaves_open_files_for_the_others() {
    let mut command = Process::command(program("prlimit"), None);
    command.arg("--nofile=64:256").arg(ration_binary());
    let [http, grpc, ..] = assign_ports(&mut command);
    let mut ration = Process::spawn("ration with few files", command);
    ration.wait_until_listening(http);
    ration.wait_for_log("the open-file limit allows fewer");

    let silent: Vec<_> = (0..300).map(|_| connect(grpc)).collect();
    assert!(Wire::connect(grpc).is_served());
    assert_eq!(Http::get(http, "/healthcheck").send().status, 200);
    assert!(ration.open_files() > 128, "the soft limit is raised");
    assert!(!ration.log().contains("cannot accept"));
    drop(silent);
}

#[test]
fn a_quiet_connection_stays_for_as_long_as_it_answers_pings() {
    let ration = shop().env("GRPC_PING_INTERVAL", "1s").start();
    let mut client = Wire::connect(ration.grpc);
    for _ in 0..3 {
        client.until(|frame| frame.kind == PING).unwrap();
    }
    assert!(client.is_served());
    assert!(client.until_closed().iter().any(|frame| frame.kind == PING));
}

#[test]
fn an_old_or_idle_connection_is_asked_to_leave_and_loses_no_call() {
    for setting in ["GRPC_MAX_CONNECTION_AGE", "GRPC_MAX_CONNECTION_IDLE"] {
        let ration = shop().env(setting, "500ms").start();
        let (opened, mut client) = (Instant::now(), Wire::connect(ration.grpc));
        client.until(|frame| frame.kind == GOAWAY).unwrap();
        assert!(opened.elapsed() >= Duration::from_millis(450));
        assert!(client.is_served(), "a call that crossed the GOAWAY");
        client.send().unwrap();
        client.until_closed();
    }
}

#[test]
fn a_client_that_ignores_the_request_to_leave_is_closed_after_the_grace() {
    let ration = shop().env("GRPC_MAX_CONNECTION_AGE", "200ms").env("GRPC_MAX_CONNECTION_AGE_GRACE", "200ms").start();
    let mut client = Wire::connect(ration.grpc);
    client.send().unwrap();
    assert!(client.until_closed().iter().any(|frame| frame.kind == GOAWAY));
}

/// On loopback, a waiting reader gets what one write sent.
fn assert_answers_come_together(mut client: Wire<impl Read + Write>) {
    assert!(client.is_served());
    for _ in 0..20 {
        client.frame(PING, 0, 0, &[0; 8]);
        client.until(|frame| frame.kind == PING).unwrap();
        (0..8).for_each(|_| _ = client.call(&hit("user=al")));
        client.send().unwrap();
        let received = client.io.read(&mut [0; 1 << 16]).unwrap();
        assert!(received > 8 * 1500, "{received} bytes");
    }
}

#[test]
fn large_answers_to_one_read_leave_in_one_write() {
    let (files, builder) = (Files::new(), denying_with_body(1500));
    let (plain, encrypted) = (builder.start(), files.serve(builder).start());
    assert_answers_come_together(Wire::connect(plain.grpc));
    assert_answers_come_together(secure(&encrypted, &files.authority, None));
}
