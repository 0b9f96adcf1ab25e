//! A unary call on the fast path: one message in, one message and trailers out.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use tonic::Status;
use tonic::metadata::GRPC_CONTENT_TYPE;

use super::framing::{self, Reassembly};
use super::outgoing::Outgoing;
use super::{Call, READ_TIMEOUT, STREAM_COST};
use crate::api::Api;
use crate::listener::memory::{Account, Held};

/// A call whose headers have arrived.
pub(super) struct Incoming<'s> {
    pub api: &'s Arc<Api>,
    pub request: Request<RecvStream>,
    pub respond: SendResponse<Outgoing<'s>>,
    pub account: &'s Account,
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
        In: prost::Message + Default,
        Out: prost::Message,
        Error: Into<Status>,
        Answer: Future<Output = Result<Out, Error>> + Send,
    {
        let Self { api, request, mut respond, account } = self;
        let timeout = match read_head(&request) {
            Ok(timeout) => timeout,
            Err(refusal) => {
                // Sending fails only when the client has gone.
                let _ = respond.send_response(*refusal, true);
                return None;
            }
        };
        let observed = api.telemetry.start_call(method, request.headers());
        let body = request.into_body();
        Some(Box::pin(async move {
            let answer = std::pin::pin!(async move {
                let mut held = account.hold(0);
                handler(api, read_message(body, &mut held).await?, timeout).await.map_err(Into::into)
            });
            let _ = match observed.run(answer).await {
                Ok(message) => send(respond, Outgoing::new(framing::encode(&message), account)),
                Err(status) => respond.send_response(status.into_http(), true).map(drop),
            };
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

/// The message counts as `held` until its call ends.
async fn read_message<M: prost::Message + Default>(mut body: RecvStream, held: &mut Held<'_>) -> Result<M, Status> {
    let mut message = Reassembly::default();
    // Nearly every message is here in full. It needs no timer, and its window opens when the stream is dropped.
    while let Poll::Ready(piece) = poll_at_once(&mut body) {
        if !take_piece(piece, &mut message, held)? {
            return message.decode();
        }
    }
    held.grow(STREAM_COST);
    let rest = async {
        loop {
            message.detach();
            let window = body.flow_control();
            // This fails only for more than was received.
            let _ = window.release_capacity(window.used_capacity());
            if !take_piece(body.data().await, &mut message, held)? {
                return Ok::<_, Status>(());
            }
        }
    };
    Box::pin(tokio::time::timeout(READ_TIMEOUT, rest))
        .await
        .map_err(|_| Status::deadline_exceeded("the message did not arrive in time"))??;
    message.decode()
}

fn poll_at_once(body: &mut RecvStream) -> Poll<Option<Result<Bytes, h2::Error>>> {
    body.poll_data(&mut Context::from_waker(Waker::noop()))
}

/// False once the stream has ended or been reset.
fn take_piece(
    piece: Option<Result<Bytes, h2::Error>>,
    message: &mut Reassembly,
    held: &mut Held<'_>,
) -> Result<bool, Status> {
    let Some(Ok(piece)) = piece else { return Ok(false) };
    held.grow(piece.len());
    message.push(piece).map(|()| true)
}

fn send<'s>(mut respond: SendResponse<Outgoing<'s>>, message: Outgoing<'s>) -> Result<(), h2::Error> {
    let mut head = Response::new(());
    *head.headers_mut() = one_header(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    let mut stream = respond.send_response(head, false)?;
    stream.send_data(message, false)?;
    stream.send_trailers(one_header(Status::GRPC_STATUS, HeaderValue::from_static("0")))
}

fn one_header(name: HeaderName, value: HeaderValue) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(1);
    headers.insert(name, value);
    headers
}
