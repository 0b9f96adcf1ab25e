//! A unary call on the fast path: one message in, one message and trailers out.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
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
use crate::api::listener::memory::{Account, Held};

static GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");
static GRPC_TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");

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
    let subtype =
        request.headers().get(CONTENT_TYPE).and_then(|value| value.as_bytes().strip_prefix(b"application/grpc"));
    if request.method() != Method::POST {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, Status::internal("a gRPC call is a POST"));
    }
    if !matches!(subtype, Some([] | [b';', ..] | b"+proto")) {
        return refuse(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Status::invalid_argument("the content type must be application/grpc"),
        );
    }
    if request.headers().get(&GRPC_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return refuse(StatusCode::OK, Status::unimplemented("compressed messages are not supported"));
    }
    match request.headers().get(&GRPC_TIMEOUT).map(|value| framing::parse_timeout(value.as_bytes())) {
        Some(None) => refuse(StatusCode::OK, Status::internal("the grpc-timeout header is malformed")),
        timeout => Ok(timeout.flatten()),
    }
}

/// The message counts as `held` until its call ends.
async fn read_message<M: prost::Message + Default>(mut body: RecvStream, held: &mut Held<'_>) -> Result<M, Status> {
    let mut message = Reassembly::default();
    // Nearly every message is here in full, and needs no timer.
    while let Some(has_more) = read_piece(&mut body, &mut message, held).now_or_never() {
        if !has_more? {
            return message.decode();
        }
    }
    held.grow(STREAM_COST);
    let rest = async {
        message.detach();
        while read_piece(&mut body, &mut message, held).await? {
            message.detach();
        }
        Ok::<_, Status>(())
    };
    Box::pin(tokio::time::timeout(READ_TIMEOUT, rest))
        .await
        .map_err(|_| Status::deadline_exceeded("the message did not arrive in time"))??;
    message.decode()
}

/// False once the stream has ended or been reset.
async fn read_piece(body: &mut RecvStream, message: &mut Reassembly, held: &mut Held<'_>) -> Result<bool, Status> {
    let Some(Ok(piece)) = body.data().await else { return Ok(false) };
    // This fails only for more than was received.
    let _ = body.flow_control().release_capacity(piece.len());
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
