//! Hands a call to tonic, by joining its HTTP/2 stream to tonic's bodies.

use std::future::{pending, poll_fn};
use std::time::Duration;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, RecvStream, SendStream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::mpsc::{Sender, channel};
use tokio::time::{Instant, sleep, sleep_until};
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;

use super::outgoing::Outgoing;
use super::progress::Progress;
use super::{READ_TIMEOUT, Server};
use crate::listener::memory::Account;

/// Streams such as a health watch never end by themselves, so a shutdown ends them after this long.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);
/// Roughly tonic's buffers for one call.
const CALL_COST: usize = 32 << 10;
/// What a piece of a body takes beside its bytes.
const PIECE_COST: usize = 64;
/// All that a client may send on one stream. Health checks and reflection ask only for names.
const MAX_REQUEST_BYTES: usize = 256 << 10;
/// A quota stream never ends, so its bound is on what has not been read yet.
const MAX_QUOTA_BACKLOG: usize = 2 * super::MAX_MESSAGE_BYTES;

pub(super) async fn call<'s>(
    server: &Server,
    request: http::Request<RecvStream>,
    respond: SendResponse<Outgoing<'s>>,
    account: &'s Account,
) {
    // A header's value may be shared with others, but its place in the map is not.
    let _held = account.hold(CALL_COST + request.headers().len() * 2 * PIECE_COST);
    let (head, stream) = request.into_parts();
    let is_quota = head.uri.path() == crate::api::quota::PATH;
    // The bounds on bytes are reached first, which leaves room for the error.
    let (pieces, mut received) = channel(MAX_QUOTA_BACKLOG / PIECE_COST + 1);
    let body = Body::new(StreamBody::new(futures_util::stream::poll_fn(move |cx| received.poll_recv(cx))));
    tokio::select! {
        biased;
        () = receive(stream, pieces, account, is_quota) => {}
        () = answer(server, http::Request::from_parts(head, body), respond, account) => {}
    }
}

/// Takes the request as fast as it comes, so that none of it lies uncounted in h2. Never ends.
async fn receive(
    mut stream: RecvStream,
    pieces: Sender<Result<Frame<Bytes>, Status>>,
    account: &Account,
    is_quota: bool,
) {
    let (mut held, mut total) = (account.hold(0), 0);
    let (mut progress, mut message_began) = (Progress::default(), Instant::now());
    let refusal = loop {
        let next = tokio::select! {
            biased;
            next = stream.data() => next,
            () = sleep_until(message_began + READ_TIMEOUT), if !progress.is_between_messages() => {
                break Some(Status::deadline_exceeded("the message did not arrive in time"));
            }
        };
        let Some(Ok(piece)) = next else { break None };
        let _ = stream.flow_control().release_capacity(piece.len());
        if is_quota && progress.is_between_messages() && pieces.capacity() == pieces.max_capacity() {
            (held, total) = (account.hold(0), 0);
        }
        if progress.pass(&piece) {
            message_began = Instant::now();
        }
        total += PIECE_COST + piece.len();
        if total > if is_quota { MAX_QUOTA_BACKLOG } else { MAX_REQUEST_BYTES } {
            break Some(Status::resource_exhausted("the request is too long for this method"));
        }
        held.grow(PIECE_COST + piece.len());
        // A copy lets go of the connection's read buffer.
        let _ = pieces.try_send(Ok(Frame::data(Bytes::copy_from_slice(&piece))));
    };
    if let Some(refusal) = refusal {
        let _ = pieces.try_send(Err(refusal));
    }
    drop((pieces, stream));
    pending().await
}

async fn answer<'s>(
    server: &Server,
    request: http::Request<Body>,
    mut respond: SendResponse<Outgoing<'s>>,
    account: &'s Account,
) {
    let response = tokio::select! {
        Ok(response) = server.routes.clone().oneshot(request) => response,
        _ = poll_fn(|cx| respond.poll_reset(cx)) => return,
    };
    let (head, body) = response.into_parts();
    let is_complete = http_body::Body::is_end_stream(&body);
    let Ok(mut stream) = respond.send_response(http::Response::from_parts(head, ()), is_complete) else { return };
    if is_complete {
        return;
    }
    let stopped = async {
        server.shutdown.signal.cancelled().await;
        sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        sent = send_body(body, &mut stream, account) => if sent.is_none() { stream.send_reset(Reason::INTERNAL_ERROR) },
        () = stopped => {
            let trailers = Status::unavailable("the server is shutting down").into_http::<()>().into_parts().0.headers;
            let _ = stream.send_trailers(trailers);
        }
    }
}

/// None if the body or the stream broke.
async fn send_body<'s>(mut body: Body, stream: &mut SendStream<Outgoing<'s>>, account: &'s Account) -> Option<()> {
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            _ = poll_fn(|cx| stream.poll_reset(cx)) => return None,
        };
        let Some(frame) = frame else { return stream.send_data(Outgoing::new(Bytes::new(), account), true).ok() };
        match frame.ok()?.into_data() {
            Ok(data) => {
                let data = Outgoing::new(data, account);
                // Waiting for room keeps a client that does not read from piling up messages here.
                stream.reserve_capacity(1);
                while stream.capacity() == 0 {
                    poll_fn(|cx| stream.poll_capacity(cx)).await?.ok()?;
                }
                stream.send_data(data, false).ok()?;
            }
            Err(frame) => return stream.send_trailers(frame.into_trailers().ok()?).ok(),
        }
    }
}
