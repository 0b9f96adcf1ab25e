//! HTTP/2 clients that break the rules harm only themselves.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use prost::Message;
use ration_proto::v1::{CheckManyRequest, CheckRequest, Descriptor};
use ration_tests::http2::{CONTINUATION, DATA, END_HEADERS, END_STREAM, GOAWAY, HEADERS, MAX_FRAME, PING};
use ration_tests::{PATIENCE, SHOULD_RATE_LIMIT, descriptor, eventually, framed};

use crate::tls::Files;
use crate::wire::{Wire, call_headers, connect, header, hit};
use crate::{assert_withstands, denying_with_body, shop};

/// The prefix of the largest message that is accepted.
const LARGEST: [u8; 5] = [0, 0, 0x40, 0, 0];

#[test]
fn rapid_resets() {
    let ration = shop().start();
    assert_withstands(&ration, 32, || {
        let (mut client, mut bystander) = (Wire::connect(ration.grpc), Wire::connect(ration.grpc));
        for path in [SHOULD_RATE_LIMIT, "/grpc.health.v1.Health/Watch"].repeat(10) {
            for _ in 0..1500 {
                let stream = client.open(path);
                client.reset(stream);
            }
            client.send().unwrap();
            assert!(bystander.is_served());
        }
        assert!(client.is_served());
    });
}

#[test]
fn endless_headers() {
    let ration = shop().start();
    assert_withstands(&ration, 16, || {
        for filler in [vec![], header("padding", &"x".repeat(100)).repeat(100)] {
            let mut client = Wire::connect(ration.grpc);
            client.frame(HEADERS, 0, 1, &call_headers(SHOULD_RATE_LIMIT));
            (0..2000).for_each(|_| client.frame(CONTINUATION, 0, 1, &filler));
            let _ = client.send();
            client.until_closed();
        }
    });
}

#[test]
fn headers_that_expand() {
    let ration = shop().start();
    assert_withstands(&ration, 48, || {
        // Each of these bytes stands for the header `accept-charset`.
        let block = [call_headers(SHOULD_RATE_LIMIT), vec![0x8F; 1300]].concat();
        let mut client = Wire::connect(ration.grpc);
        (0..1000).for_each(|call| client.frame(HEADERS, END_HEADERS, 2 * call + 1, &block));
        client.frame(PING, 0, 0, &[0; 8]);
        client.until(|frame| frame.kind == PING).unwrap();
    });
}

/// All in one test, since each takes ten seconds.
#[test]
fn handshakes_and_bodies_that_never_end_time_out() {
    let files = Files::new();
    let (ration, encrypted) = (shop().start(), files.serve(shop()).start());
    let silent = [ration.grpc, encrypted.grpc].map(Wire::connect);
    let mut uploading = connect(ration.http);
    uploading.write_all(b"POST /json HTTP/1.1\r\nhost: ration\r\ncontent-length: 100\r\n\r\n{").unwrap();
    let callers = [SHOULD_RATE_LIMIT, "/grpc.health.v1.Health/Check"].map(|path| {
        let mut client = Wire::connect(ration.grpc);
        let stream = client.open(path);
        client.frame(DATA, 0, stream, &hit("user=al")[..8]);
        assert!(client.is_served());
        (client, stream)
    });

    for (mut client, stream) in callers {
        // The refusal is all in its headers. The deadline is needed because pings keep reads from timing out.
        let deadline = Instant::now() + PATIENCE;
        let frame = client.until(|frame| frame.stream == stream || Instant::now() > deadline).unwrap();
        assert_eq!((frame.kind, frame.flags & END_STREAM), (HEADERS, END_STREAM));
    }
    silent.into_iter().for_each(|mut client| _ = client.until_closed());
    let mut status = [0; 12];
    uploading.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 408");
    assert_eq!(ration.stat("decisions"), 2);
}

#[test]
fn large_bodies_that_never_end() {
    let ration = shop().start();
    assert_withstands(&ration, 200, || {
        // 480 MiB in all, and less than the pool on each connection.
        let hoard = |_| {
            let mut client = Wire::connect(ration.grpc);
            assert!(client.is_served());
            for _ in 0..32 {
                let stream = client.open(SHOULD_RATE_LIMIT);
                client.frame(DATA, 0, stream, &LARGEST);
                (0..60).for_each(|_| client.frame(DATA, 0, stream, &[0; MAX_FRAME]));
                client.frame(PING, 0, 0, &[0; 8]);
                client.until(|frame| frame.kind == PING).ok()?;
            }
            // Long enough for the connections that are now over their share to notice.
            std::thread::sleep(Duration::from_millis(100));
            Some(client)
        };
        let _hoarders: Vec<_> = (0..16).map(hoard).collect();
        ration.wait_for_log("holds too much");
        assert_eq!(ration.hit("shop", &format!("user={}", "x".repeat(1 << 20))).statuses.len(), 1);
    });
}

#[test]
fn never_opening_the_window() {
    let ration = denying_with_body(16_000).start();
    assert_withstands(&ration, 128, || {
        let mut client = Wire::connect(ration.grpc);
        client.set_stream_window(0);
        (0..4000).for_each(|_| _ = client.call(&hit("user=al")));
        let _ = client.send();
        assert!(client.until_closed().iter().all(|frame| frame.kind != DATA));
    });
    ration.wait_for_log("holds too much");
}

#[test]
fn small_calls_with_huge_answers() {
    let ration = denying_with_body(64_000).start();
    let descriptors = vec![Descriptor { entries: descriptor("user=al").entries, cost: None }];
    let checks = vec![CheckRequest { descriptors, ..Default::default() }; 300];
    let batch = framed(&CheckManyRequest { domain: "shop".into(), checks }.encode_to_vec());
    let mut client = Wire::connect(ration.grpc);
    client.set_stream_window(0);
    for _ in 0..12 {
        let stream = client.open("/ration.v1.Limiter/CheckMany");
        client.frame(DATA, END_STREAM, stream, &batch);
    }
    let _ = client.send();
    client.until_closed();
    assert_eq!(ration.stat("decisions"), 4 * 300, "each answer takes 19 MB, so the fourth passes the pool");
}

#[test]
fn never_reading() {
    let ration = denying_with_body(10_000).env("GRPC_PING_INTERVAL", "1s").start();
    let mut client = Wire::connect(ration.grpc);
    assert!(client.is_served());
    let (before, files) = (ration.peak_bytes(), ration.open_files());
    client.io.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
    (0..20_000).for_each(|_| _ = client.call(&hit("user=al")));
    let _ = client.send();

    assert!(Wire::connect(ration.grpc).is_served());
    eventually("the connection is closed", || ration.open_files() < files);
    assert!(ration.stat("decisions") < 10_000, "it stops taking calls");
    assert!(ration.peak_bytes() - before < 48 * crate::MIB);
}

#[test]
fn thousands_of_health_watches() {
    let ration = shop().start();
    assert_withstands(&ration, 128, || {
        let mut client = Wire::connect(ration.grpc);
        for _ in 0..4000 {
            let stream = client.open("/grpc.health.v1.Health/Watch");
            client.frame(DATA, END_STREAM, stream, &[0; 5]);
        }
        let _ = client.until(|frame| frame.kind == GOAWAY);
        ration.wait_for_log("holds too much");
    });
}
