//! Serves a router on a listener's connections.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::GracefulConnection;
use hyper_util::service::TowerToHyperService;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::{Service, ServiceExt};

use super::{Listener, Shutdown};

/// How long a connection may take to send a request's head, which is also how long it may idle.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// The same where HTTP/2 is spoken too.
const MIXED_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_HEAD_BYTES: usize = 128 << 10;

/// A router, or something around one.
pub trait HttpService:
    Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + Sync + 'static
{
}

impl<S> HttpService for S where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static
{
}

impl Listener {
    pub fn serve_http1(self, routes: impl HttpService, shutdown: &Shutdown) {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
        let signal = shutdown.signal.clone();
        self.spawn(shutdown, move |stream, seat| {
            let routes = routes.clone().map_request(move |request: Request<Incoming>| {
                seat.mark_used();
                request
            });
            let connection = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
            serve_until(signal.child_token(), connection)
        });
    }

    /// Whatever wakes a connection counts as use of it, since a stream makes no further requests.
    pub fn serve_http1_and_http2(self, routes: Router, shutdown: &Shutdown) {
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new()).header_read_timeout(MIXED_IDLE_TIMEOUT);
        builder.http2().timer(TokioTimer::new()).keep_alive_interval(MIXED_IDLE_TIMEOUT);
        let signal = shutdown.signal.clone();
        self.spawn(shutdown, move |stream, seat| {
            let (builder, routes, signal) = (builder.clone(), routes.clone(), signal.child_token());
            async move {
                // The builder would wait for ever to learn which protocol a silent peer speaks.
                let spoke = signal.run_until_cancelled(timeout(MIXED_IDLE_TIMEOUT, stream.readable())).await;
                let Some(Ok(_)) = spoke else { return };
                let connection = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
                let mut serving = pin!(serve_until(signal, connection));
                poll_fn(|cx| {
                    seat.mark_used();
                    serving.as_mut().poll(cx)
                })
                .await;
            }
        });
    }
}

/// After `signal`, only the requests that have begun are answered.
async fn serve_until(signal: CancellationToken, connection: impl GracefulConnection) {
    let mut connection = pin!(connection);
    if signal.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        // A client that breaks its connection is no concern of ours.
        let _ = connection.await;
    }
}
