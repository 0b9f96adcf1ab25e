//! Hands a call to tonic, by joining its HTTP/2 stream to tonic's bodies.

use std::future::poll_fn;
use std::time::Duration;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, RecvStream, SendStream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::ServiceExt;

/// Streams such as a health watch never end by themselves, so a shutdown ends them after this long.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);

pub(super) async fn call(
    routes: Routes,
    request: http::Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
    shutdown: CancellationToken,
) {
    let response = tokio::select! {
        Ok(response) = routes.oneshot(request.map(incoming)) => response,
        _ = poll_fn(|cx| respond.poll_reset(cx)) => return,
    };
    let (head, body) = response.into_parts();
    let is_complete = http_body::Body::is_end_stream(&body);
    let Ok(mut stream) = respond.send_response(http::Response::from_parts(head, ()), is_complete) else { return };
    if is_complete {
        return;
    }
    let stopped = async {
        shutdown.cancelled().await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        sent = send_body(body, &mut stream) => if sent.is_none() { stream.send_reset(Reason::INTERNAL_ERROR) },
        () = stopped => {
            let trailers = Status::unavailable("the server is shutting down").into_http::<()>().into_parts().0.headers;
            let _ = stream.send_trailers(trailers);
        }
    }
}

fn incoming(mut stream: RecvStream) -> Body {
    Body::new(StreamBody::new(futures_util::stream::poll_fn(move |cx| {
        stream.poll_data(cx).map_ok(|piece| {
            let _ = stream.flow_control().release_capacity(piece.len());
            Frame::data(piece)
        })
    })))
}

/// None if the body or the stream broke.
async fn send_body(mut body: Body, stream: &mut SendStream<Bytes>) -> Option<()> {
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            _ = poll_fn(|cx| stream.poll_reset(cx)) => return None,
        };
        let Some(frame) = frame else { return stream.send_data(Bytes::new(), true).ok() };
        match frame.ok()?.into_data() {
            Ok(data) => {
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
