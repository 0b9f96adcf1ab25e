//! A call's bytes, from gRPC's framing through to the decision.
//!
//! The first byte picks the method, and the second the size of the pieces. A third of 0 leaves the rest
//! as it is; any other puts a true prefix before it, which mutations would seldom keep true.
#![no_main]

use bytes::Bytes;
use ration_fuzz::{API, RUNTIME};
use ration_server::api::grpc::framing::{self, Reassembly};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let &[method, piece_size, is_framed, ref rest @ ..] = bytes else { return };
    let prefix = [&[0][..], &(rest.len() as u32).to_be_bytes()].concat();
    let body = if is_framed == 0 { rest.to_vec() } else { [&prefix, rest].concat() };
    let mut message = Reassembly::default();
    if body.chunks(usize::from(piece_size) + 1).any(|piece| message.push(Bytes::copy_from_slice(piece)).is_err()) {
        return;
    }
    let (api, timeout) = (&*API, framing::parse_timeout(&rest[..rest.len().min(usize::from(piece_size % 10))]));
    match method % 8 {
        0 => call(message, |request| api.should_rate_limit(request, timeout)),
        1 => call(message, |request| api.check(request, timeout)),
        2 => call(message, |request| api.check_many(request, timeout)),
        3 => call(message, |request| api.peek(request, timeout)),
        4 => call(message, |request| api.report(request, timeout)),
        5 => call(message, |request| api.refund(request, timeout)),
        6 => call(message, |request| api.reserve(request, timeout)),
        _ => call(message, |request| std::sync::Arc::clone(api).settle(request, timeout)),
    }
});

/// Whatever is answered must read back the same.
fn call<In, Out, Error, Answer>(message: Reassembly, handler: impl FnOnce(In) -> Answer)
where
    In: prost::Message + Default,
    Out: prost::Message + Default + PartialEq,
    Answer: Future<Output = Result<Out, Error>>,
{
    let Ok(request) = message.decode() else { return };
    let Ok(answer) = RUNTIME.block_on(async { handler(request).await }) else { return };
    let mut sent = Reassembly::default();
    sent.push(framing::encode(&answer)).unwrap();
    assert!(sent.decode::<Out>().unwrap() == answer);
}
