//! Which calls are sent again, against a replica that writes HTTP/2 frames by hand.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use ration_client::Error;
use ration_tests::http2::{
    DATA, END_HEADERS, END_STREAM, Frame, GOAWAY, HEADERS, PREFACE, RST_STREAM, SETTINGS, put_frame,
};
use ration_tests::{eventually, free_address};

use crate::{Directory, ROOMY, builder, check, shop, spent};

/// What the replica writes when a check arrives on a stream.
type Misdeed = fn(u32) -> Vec<u8>;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_frame(&mut bytes, kind, flags, stream, payload);
    bytes
}

fn reset(stream: u32, reason: u32) -> Vec<u8> {
    frame(RST_STREAM, 0, stream, &reason.to_be_bytes())
}

fn go_away(last_stream: u32, reason: u32) -> Vec<u8> {
    frame(GOAWAY, 0, 0, &[last_stream.to_be_bytes(), reason.to_be_bytes()].concat())
}

/// `:status: 200` and a `grpc-status`, ending the stream.
fn status(stream: u32, code: &[u8; 2]) -> Vec<u8> {
    frame(HEADERS, END_HEADERS | END_STREAM, stream, &[b"\x88\x00\x0bgrpc-status\x02", &code[..]].concat())
}

/// Returns its address, and how many checks it has read.
fn replica(misdeed: Misdeed) -> (SocketAddr, Arc<AtomicUsize>) {
    let (address, checks) = (free_address(), Arc::<AtomicUsize>::default());
    let (listener, counter) = (TcpListener::bind(address).unwrap(), Arc::clone(&checks));
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let counter = Arc::clone(&counter);
            thread::spawn(move || serve(socket, misdeed, &counter));
        }
    });
    (address, checks)
}

fn serve(mut socket: TcpStream, misdeed: Misdeed, checks: &AtomicUsize) -> io::Result<()> {
    socket.read_exact(&mut [0; PREFACE.len()])?;
    socket.write_all(&frame(SETTINGS, 0, 0, &[]))?;
    loop {
        let Frame { kind, stream, payload, .. } = Frame::read(&mut socket)?;
        match (kind, payload.len()) {
            // A health probe is an empty message, and gets UNIMPLEMENTED.
            (DATA, 5) => socket.write_all(&status(stream, b"12"))?,
            (DATA, _) => {
                checks.fetch_add(1, SeqCst);
                let answer = misdeed(stream);
                socket.write_all(&answer)?;
                if answer.is_empty() || answer[3] == GOAWAY {
                    return Ok(());
                }
            }
            _ => {}
        }
    }
}

/// Checks beside a real replica until the bad one has had three. Returns how many it had, and the errors.
fn errors_beside(misdeed: Misdeed) -> (usize, Vec<Error>) {
    let (ration, (bad, checks)) = (shop(ROOMY), replica(misdeed));
    let client = Directory::of([bad, ration.grpc]).builder().build().unwrap();
    eventually("the real replica answers", || check(&client).is_ok());
    let (before, mut allowed, mut errors) = (checks.load(SeqCst), 1, Vec::new());
    eventually("the bad replica has had three checks", || {
        check(&client).map_or_else(|error| errors.push(error), |_| allowed += 1);
        checks.load(SeqCst) >= before + 3
    });
    assert_eq!(spent(&ration), allowed);
    (checks.load(SeqCst) - before, errors)
}

#[test]
fn a_call_that_was_provably_not_processed_goes_to_another_replica() {
    let misdeeds: [Misdeed; 2] = [|stream| reset(stream, 7), |stream| go_away(stream - 2, 0)];
    for misdeed in misdeeds {
        assert_eq!(errors_beside(misdeed).1, []);
    }
}

#[test]
fn a_call_that_may_have_been_charged_is_never_sent_again() {
    let misdeeds: [Misdeed; 5] = [
        |_| Vec::new(),
        |stream| reset(stream, 2),
        |stream| go_away(stream, 0),
        |stream| go_away(stream, 2),
        |stream| status(stream, b"14"),
    ];
    for misdeed in misdeeds {
        let (checks, errors) = errors_beside(misdeed);
        assert_eq!(errors.len(), checks, "{errors:?}");
        assert!(errors.iter().all(Error::may_have_charged), "{errors:?}");
    }
}

#[test]
fn a_call_that_is_always_refused_is_given_up() {
    let (address, checks) = replica(|stream| reset(stream, 7));
    assert!(matches!(check(&builder(address).build().unwrap()), Err(Error::Unreachable(_))));
    assert_eq!(checks.load(SeqCst), 16);
}
