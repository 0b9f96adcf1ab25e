//! One HTTP/2 connection, with all its calls in one task.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use h2::RecvStream;
use h2::server::{Connection, SendResponse};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tracing::debug;

use super::{Call, READ_TIMEOUT, Server};

const MAX_STREAMS: u32 = 4096;
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = 4 << 20;
const MAX_HEADER_BYTES: u32 = 64 << 10;

pub(super) async fn serve(server: Arc<Server>, io: impl AsyncRead + AsyncWrite + Unpin) {
    let Some(tls) = &server.tls else { return serve_http2(&server, io).await };
    match server.shutdown.signal.run_until_cancelled(timeout(READ_TIMEOUT, tls.accept(io))).await {
        Some(Ok(Ok(stream))) => serve_http2(&server, stream).await,
        Some(Ok(Err(error))) => debug!(%error, "TLS handshake failed"),
        _ => {}
    }
}

async fn serve_http2(server: &Server, io: impl AsyncRead + AsyncWrite + Unpin) {
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(MAX_STREAMS)
        // A healthy Envoy resets every call that times out, and after a stall that can be all of them.
        .max_pending_accept_reset_streams(4 * MAX_STREAMS as usize)
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_header_list_size(MAX_HEADER_BYTES)
        .handshake(io);
    let Some(Ok(Ok(connection))) = server.shutdown.signal.run_until_cancelled(timeout(READ_TIMEOUT, handshake)).await
    else {
        return;
    };
    let mut driver = Driver { server, connection, arrived: Vec::new(), waiting: FuturesUnordered::new() };
    // A tenth either way, so that connections opened together do not all reconnect together.
    let age = Duration::try_from_secs_f64(server.options.max_age.as_secs_f64() * (0.9 + 0.2 * fastrand::f64()));
    let retired = server.shutdown.signal.child_token();
    let mut retire = pin!(timeout(age.unwrap_or(Duration::MAX), retired.cancelled()));
    tokio::select! {
        biased;
        () = poll_fn(|cx| driver.poll(cx)) => return,
        _ = &mut retire => driver.connection.graceful_shutdown(),
    }
    let _ = timeout(server.options.max_age_grace, poll_fn(|cx| driver.poll(cx))).await;
}

struct Driver<'s, T> {
    server: &'s Server,
    connection: Connection<T, Bytes>,
    arrived: Vec<(http::Request<RecvStream>, SendResponse<Bytes>)>,
    /// Calls that wait for the store or for the rest of their message.
    waiting: FuturesUnordered<Call<'s>>,
}

impl<T: AsyncRead + AsyncWrite + Unpin> Driver<'_, T> {
    /// Ready once the connection has closed.
    ///
    /// Polling the connection writes out whatever has been answered. So every call that has arrived is
    /// accepted before any is answered, and their answers leave in one write.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let Poll::Ready(Some(())) = self.waiting.poll_next_unpin(cx) {}
        while let Poll::Ready(next) = self.connection.poll_accept(cx) {
            match next {
                Some(Ok(stream)) => self.arrived.push(stream),
                Some(Err(error)) => {
                    debug!(%error, "gRPC connection failed");
                    return Poll::Ready(());
                }
                None => return Poll::Ready(()),
            }
        }
        if self.arrived.is_empty() {
            return Poll::Pending;
        }
        for (request, respond) in self.arrived.drain(..) {
            if let Some(mut call) = self.server.dispatch(request, respond)
                && call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()
            {
                self.waiting.push(call);
            }
        }
        // Come back after the other connections, for the calls just queued and any that this write reads.
        cx.waker().wake_by_ref();
        self.connection.poll_closed(cx).map(drop)
    }
}
