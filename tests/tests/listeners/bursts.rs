//! Many calls in one write, which the server takes in groups.

use std::collections::BTreeSet;

use prost::Message;
use ration_proto::rls::RateLimitResponse;
use ration_tests::http2::{DATA, END_STREAM, Frame, HEADERS};
use ration_tests::{Ration, SHOULD_RATE_LIMIT, Verdict, framed, in_both_stores};

use crate::wire::{Wire, hit};
use crate::{LIMIT, shop};

const CALLS: u32 = 300;

/// Among the whole calls are malformed ones, ones for tonic, and ones whose message ends in a later write.
fn assert_each_is_answered_and_counted_once(ration: &Ration) {
    let (mut wire, message) = (Wire::connect(ration.grpc), hit("user=al"));
    let (mut open, mut unfinished, mut answers) = (BTreeSet::new(), Vec::new(), 0);
    for call in 0..CALLS {
        if call % 7 == 0 {
            let stream = wire.open(SHOULD_RATE_LIMIT);
            wire.frame(DATA, 0, stream, &message[..9]);
            unfinished.push(stream);
        } else {
            open.insert(wire.call(&message));
        }
        if call % 11 == 0 {
            open.extend([wire.call(&framed(&[0xFF])), wire.open("/no.Such/Method")]);
        }
    }
    for rest in [Vec::new(), unfinished] {
        rest.iter().for_each(|&stream| wire.frame(DATA, END_STREAM, stream, &message[9..]));
        open.extend(rest);
        let is_last = |frame: &Frame| {
            if frame.kind == DATA {
                assert!(RateLimitResponse::decode(&frame.payload[5..]).unwrap().allowed());
                answers += 1;
            }
            frame.kind == HEADERS && frame.flags & END_STREAM != 0 && open.remove(&frame.stream) && open.is_empty()
        };
        wire.until(is_last).unwrap();
    }
    assert_eq!(answers, CALLS);
    assert_eq!(ration.hit("shop", "user=al").remaining(), [LIMIT - CALLS - 1]);
}

#[test]
fn each_call_is_answered_and_counted_once() {
    in_both_stores(shop(), assert_each_is_answered_and_counted_once);
}
