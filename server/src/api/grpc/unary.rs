//! A unary call on the fast path, from its headers to its reply.

use std::future::ready;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::Either;
use h2::RecvStream;
use h2::server::SendResponse;
use http::{Method, Request, Response, StatusCode};
use tonic::Status;

use super::body::Body;
use super::outgoing::Outgoing;
use super::reply::Reply;
use super::{Call, framing};
use crate::api::Api;
use crate::listener::memory::Account;

/// A call whose headers have arrived.
pub(super) struct Incoming<'s> {
    pub api: &'s Arc<Api>,
    pub request: Request<RecvStream>,
    pub respond: SendResponse<Outgoing<'s>>,
    pub account: &'s Account,
    pub started: Instant,
}

impl<'s> Incoming<'s> {
    /// The work of answering with `handler`, unless the call has been refused already.
    ///
    /// A call that its client resets still runs to its end, which is soon: Envoy lets such a request
    /// through, so it must be counted.
    pub fn answer<In, Out, Error, Answer>(
        self,
        method: &'static str,
        handler: impl FnOnce(&'s Api, In, Option<Duration>) -> Answer + Send + 's,
    ) -> Option<Call<'s>>
    where
        In: prost::Message + Default + 's,
        Out: prost::Message,
        Error: Into<Status>,
        Answer: Future<Output = Result<Out, Error>> + Send,
    {
        let Self { api, request, mut respond, account, started } = self;
        let timeout = match read_head(&request) {
            Ok(timeout) => timeout,
            Err(refusal) => {
                // Sending fails only when the client has gone.
                let _ = respond.send_response(*refusal, true);
                return None;
            }
        };
        let observed = api.telemetry.start_call(method, request.headers(), started);
        let mut body = Body::new(request.into_body(), account);
        // Nearly every message is here in full. It needs no timer, and its window opens when the stream is dropped.
        let read = match body.read_at_once() {
            Poll::Ready(message) => Either::Left(ready((message, body.held))),
            Poll::Pending => Either::Right(Box::pin(body.read_rest())),
        };
        Some(Box::pin(async move {
            let (message, _held) = read.await;
            let answer = match message {
                Ok(message) => observed.run(pin!(handler(api, message, timeout))).await.map_err(Into::into),
                Err(status) => Err(status),
            };
            let answer = answer.map(|message| Outgoing::new(framing::encode(&message), account));
            Some(Reply { respond, answer, observed })
        }))
    }
}

/// Returns the call's timeout.
fn read_head(request: &Request<RecvStream>) -> Result<Option<Duration>, Box<Response<()>>> {
    let refuse = |code, status: Status| {
        let mut response = status.into_http();
        *response.status_mut() = code;
        Err(Box::new(response))
    };
    // One pass over a handful of headers costs less than hashing three names.
    let (mut subtype, mut encoding, mut timeout) = (None, None, None);
    for (name, value) in request.headers() {
        match name.as_str() {
            "content-type" => subtype = value.as_bytes().strip_prefix(b"application/grpc"),
            "grpc-encoding" => encoding = Some(value),
            "grpc-timeout" => timeout = Some(value),
            _ => {}
        }
    }
    if request.method() != Method::POST {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, Status::internal("a gRPC call is a POST"));
    }
    if !matches!(subtype, Some([] | [b';', ..] | b"+proto")) {
        return refuse(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Status::invalid_argument("the content type must be application/grpc"),
        );
    }
    if encoding.is_some_and(|encoding| encoding != "identity") {
        return refuse(StatusCode::OK, Status::unimplemented("compressed messages are not supported"));
    }
    match timeout.map(|value| framing::parse_timeout(value.as_bytes())) {
        Some(None) => refuse(StatusCode::OK, Status::internal("the grpc-timeout header is malformed")),
        timeout => Ok(timeout.flatten()),
    }
}
