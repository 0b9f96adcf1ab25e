//! The short path for `ShouldRateLimit` is still correct gRPC, whatever a raw HTTP/2 client sends.

use std::time::Duration;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{Reason, SendStream};
use http::{Request, StatusCode};
use prost::Message;
use ration_proto::rls::RateLimitResponse;
use ration_tests::{
    PATIENCE, Ration, SHOULD_RATE_LIMIT, Verdict, block_on, clear_of_the_hour, framed, per_user, request,
};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

const GRPC: &str = "application/grpc";
const LIMIT: u32 = 100;

/// One connection to a fresh server.
struct Raw {
    sender: SendRequest<Bytes>,
    _ration: Ration,
}

#[derive(Debug)]
struct Answer {
    http: StatusCode,
    code: Option<Code>,
    body: Vec<u8>,
}

impl Answer {
    #[track_caller]
    fn remaining(&self) -> u32 {
        assert_eq!((self.http, self.code), (StatusCode::OK, Some(Code::Ok)));
        let answer = RateLimitResponse::decode(&self.body[5..]).unwrap();
        assert_eq!(self.body[..5], framed(&self.body[5..])[..5]);
        answer.remaining()[0]
    }
}

fn hit() -> Vec<u8> {
    framed(&request("shop", &["user=al"]).encode_to_vec())
}

impl Raw {
    fn start() -> Self {
        clear_of_the_hour();
        let ration = per_user(LIMIT.into()).start();
        let sender = block_on(async {
            let socket = TcpStream::connect(ration.grpc).await.unwrap();
            socket.set_nodelay(true).unwrap();
            let (sender, connection) = h2::client::handshake(socket).await.unwrap();
            tokio::spawn(connection);
            sender
        });
        Self { sender, _ration: ration }
    }

    fn open(&self, path: &str, headers: &[(&str, &str)]) -> (ResponseFuture, SendStream<Bytes>) {
        let head = Request::post(format!("http://ration{path}")).header("te", "trailers");
        let head = headers.iter().fold(head, |head, &(name, value)| head.header(name, value));
        block_on(self.sender.clone().ready()).unwrap().send_request(head.body(()).unwrap(), false).unwrap()
    }

    fn open_call(&self) -> (ResponseFuture, SendStream<Bytes>) {
        self.open(SHOULD_RATE_LIMIT, &[("content-type", GRPC)])
    }

    fn call_with(&self, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
        let (response, mut stream) = self.open(path, headers);
        send(&mut stream, body, true);
        read(response)
    }

    fn call(&self, body: &[u8]) -> Answer {
        self.call_with(SHOULD_RATE_LIMIT, &[("content-type", GRPC)], body)
    }

    #[track_caller]
    fn assert_still_serves_and_charged_nothing(&self) {
        assert_eq!(self.call(&hit()).remaining(), LIMIT - 1);
    }
}

/// The server may refuse a call, and close its stream, before all of it is sent.
fn send(stream: &mut SendStream<Bytes>, bytes: &[u8], end: bool) {
    let _ = stream.send_data(Bytes::copy_from_slice(bytes), end);
}

/// Lets the frames sent so far arrive by themselves.
fn pause() {
    block_on(async { sleep(Duration::from_millis(2)).await });
}

fn read(response: ResponseFuture) -> Answer {
    let reading = async {
        let (head, mut stream) = response.await.unwrap().into_parts();
        let mut body = Vec::new();
        while let Some(data) = stream.data().await {
            body.extend(data.unwrap());
        }
        let status = match Status::from_header_map(&head.headers) {
            Some(status) => Some(status),
            None => stream.trailers().await.unwrap().as_ref().and_then(Status::from_header_map),
        };
        assert!(status.is_none() || head.headers["content-type"].as_bytes().starts_with(GRPC.as_bytes()));
        Answer { http: head.status, code: status.map(|status| status.code()), body }
    };
    block_on(async { timeout(PATIENCE, reading).await }).expect("an answer")
}

#[test]
fn a_message_may_be_split_over_frames_anywhere() {
    let (raw, message) = (Raw::start(), hit());
    for (sent, size) in (1..).zip([1, 3, 5, 6, message.len()]) {
        let (response, mut stream) = raw.open_call();
        for piece in message.chunks(size) {
            pause();
            send(&mut stream, piece, false);
        }
        pause();
        send(&mut stream, &[], true);
        assert_eq!(read(response).remaining(), LIMIT - sent, "pieces of {size}");
    }
}

#[test]
fn an_unfinished_call_does_not_hold_up_others() {
    let (raw, message) = (Raw::start(), hit());
    let (response, mut stream) = raw.open_call();
    send(&mut stream, &message[..8], false);
    raw.assert_still_serves_and_charged_nothing();
    send(&mut stream, &message[8..], true);
    assert_eq!(read(response).remaining(), LIMIT - 2);
}

#[test]
fn large_messages_do_not_use_up_the_connections_window() {
    let raw = Raw::start();
    let large = framed(&request("shop", &[&format!("user={}", "x".repeat(200_000))]).encode_to_vec());
    for sent in 1..=LIMIT {
        assert_eq!(raw.call(&large).remaining(), LIMIT - sent);
    }
}

#[test]
fn an_oversized_message_is_refused_from_its_prefix() {
    let raw = Raw::start();
    let (response, mut stream) = raw.open_call();
    send(&mut stream, &[0, 0x7F, 0xFF, 0xFF, 0xFF], false);
    assert_eq!(read(response).code, Some(Code::ResourceExhausted));

    let oversized = framed(&request("shop", &[&format!("user={}", "x".repeat(5 << 20))]).encode_to_vec());
    assert_eq!(raw.call(&oversized).code, Some(Code::ResourceExhausted));
    raw.assert_still_serves_and_charged_nothing();
}

#[test]
fn a_compressed_message_is_refused() {
    let (raw, mut message) = (Raw::start(), hit());
    message[0] = 1;
    let gzip = raw.call_with(SHOULD_RATE_LIMIT, &[("content-type", GRPC), ("grpc-encoding", "gzip")], &message);
    assert_eq!(gzip.code, Some(Code::Unimplemented));
    assert_eq!(raw.call(&message).code, Some(Code::Internal), "the flag is set, but no encoding is named");
    raw.assert_still_serves_and_charged_nothing();
}

#[test]
fn a_malformed_body_gets_an_error_status() {
    let (raw, message) = (Raw::start(), hit());
    for (what, body) in [
        ("nothing", Vec::new()),
        ("half a prefix", message[..3].to_vec()),
        ("half a message", message[..12].to_vec()),
        ("garbage", framed(&[0xFF; 40])),
        ("an unknown flag", [&[7], &message[1..]].concat()),
        ("two messages", message.repeat(2)),
    ] {
        let answer = raw.call(&body);
        let refused = matches!(answer.code, Some(Code::Internal | Code::InvalidArgument | Code::Unimplemented));
        assert!(refused && answer.body.is_empty(), "{what}: {answer:?}");
    }
    raw.assert_still_serves_and_charged_nothing();
}

#[test]
fn only_grpc_content_types_are_served() {
    let raw = Raw::start();
    for headers in [&[("content-type", "application/json")][..], &[]] {
        assert_eq!(raw.call_with(SHOULD_RATE_LIMIT, headers, &hit()).http, StatusCode::UNSUPPORTED_MEDIA_TYPE);
    }
    let with_subtype = raw.call_with(SHOULD_RATE_LIMIT, &[("content-type", "application/grpc+proto")], &hit());
    assert_eq!(with_subtype.remaining(), LIMIT - 1);
}

#[test]
fn an_unknown_method_is_unimplemented() {
    let raw = Raw::start();
    for path in [&format!("{SHOULD_RATE_LIMIT}s"), "/envoy.service.ratelimit.v2.RateLimitService/ShouldRateLimit", "/"]
    {
        assert_eq!(raw.call_with(path, &[("content-type", GRPC)], &hit()).code, Some(Code::Unimplemented), "{path}");
    }
    raw.assert_still_serves_and_charged_nothing();
}

#[test]
fn every_form_of_deadline_is_accepted() {
    let raw = Raw::start();
    for (sent, deadline) in (1..).zip(["99999999H", "1M", "30S", "30000m", "30000000u"]) {
        let answer = raw.call_with(SHOULD_RATE_LIMIT, &[("content-type", GRPC), ("grpc-timeout", deadline)], &hit());
        assert_eq!(answer.remaining(), LIMIT - sent, "{deadline}");
    }
}

#[test]
fn reset_calls_leave_the_connection_open() {
    let (raw, message) = (Raw::start(), hit());
    // Envoy gives the first reason when a call times out.
    for reason in [Reason::INTERNAL_ERROR, Reason::CANCEL].repeat(50) {
        let (_response, mut stream) = raw.open_call();
        send(&mut stream, &message[..8], false);
        pause();
        stream.send_reset(reason);
    }
    raw.assert_still_serves_and_charged_nothing();
}
