//! Requests that are small on the wire and huge in memory, or simply long.

use std::io::{Read, Write};

use ration_proto::rls::RateLimitRequest;
use ration_tests::{Http, Ration, Verdict, clear_of_the_hour, fixed_window};
use serde_json::json;

use crate::wire::connect;
use crate::{assert_withstands, shop};

#[test]
fn four_mebibytes_of_empty_descriptors_are_refused_without_ballooning() {
    let ration = shop().start();
    assert_withstands(&ration, 64, || {
        let descriptors = vec![Default::default(); 2_000_000];
        let flood = RateLimitRequest { domain: "shop".into(), descriptors, hits_addend: 0 };
        assert_eq!(ration.client().try_decide(&flood).unwrap_err().code(), tonic::Code::ResourceExhausted);

        let flood = format!(r#"{{"domain": "shop", "descriptors": [{}{{}}]}}"#, "{},".repeat(1_300_000));
        let reply = Http::post(ration.http, "/json").body(flood).send();
        assert_eq!((reply.status, &*reply.body), (413, "the body has more than 100000 objects\n"));
    });
}

#[test]
fn a_body_is_taken_up_to_four_mebibytes() {
    let ration = shop().start();
    let request = r#"{"domain": "shop", "descriptors": [{"entries": [{"key": "user", "value": "al"}]}]}"#;
    let padded =
        |bytes: usize| Http::post(ration.http, "/json").body(request.to_owned() + &" ".repeat(bytes - request.len()));
    assert_eq!(padded(4 << 20).send().status, 200);
    let reply = padded((4 << 20) + 1).send();
    assert_eq!((reply.status, &*reply.body), (413, "the body has more than 4194304 bytes\n"));
}

#[test]
fn a_value_of_three_mebibytes_is_still_limited() {
    clear_of_the_hour();
    let (ration, value) = (Ration::start(fixed_window("shop", "user", 1, "day")), "{".repeat(3 << 20));
    assert!(ration.hit("shop", &format!("user={value}")).allowed());
    let request = json!({"domain": "shop", "descriptors": [{"entries": [{"key": "user", "value": value}]}]});
    assert_eq!(Http::post(ration.http, "/json").json(&request).send().status, 429);
}

#[test]
fn unfinished_http_bodies_share_one_bound() {
    let ration = shop().start();
    assert_withstands(&ration, 200, || {
        let head = b"POST /json HTTP/1.1\r\nhost: ration\r\ncontent-length: 4000000\r\n\r\n";
        let start = [&head[..], &vec![b' '; 3_900_000]].concat();
        let upload = |_| {
            let mut socket = connect(ration.http);
            let _ = socket.write_all(&start);
            socket
        };
        let mut uploads: Vec<_> = (0..100).map(upload).collect();
        let is_refused = |socket: &mut std::net::TcpStream| {
            let mut status = [0; 12];
            socket.read_exact(&mut status).is_ok() && &status == b"HTTP/1.1 503"
        };
        assert!(uploads.iter_mut().rev().any(is_refused));
        assert_eq!(Http::get(ration.http, "/healthcheck").send().status, 200);
    });
}
