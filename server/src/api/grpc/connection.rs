//! The life of one HTTP/2 connection: handshakes, pings while it is quiet, and retirement.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use h2::{Ping, PingPong};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::driver::{Driver, Shared};
use super::transport::{Transport, Valve};
use super::{Options, READ_TIMEOUT, Server};
use crate::listener::Seat;
use crate::listener::memory::Account;

const MAX_STREAMS: u32 = 4096;
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = 4 << 20;
const MAX_HEADER_BYTES: u32 = 64 << 10;

pub(super) async fn serve(server: Arc<Server>, io: impl AsyncRead + AsyncWrite + Unpin, seat: Seat) {
    let Some(tls) = &server.tls else { return serve_http2(&server, io, seat).await };
    match server.shutdown.signal.run_until_cancelled(timeout(READ_TIMEOUT, tls.accept(io))).await {
        Some(Ok(Ok(stream))) => serve_http2(&server, stream, seat).await,
        Some(Ok(Err(error))) => debug!(%error, "TLS handshake failed"),
        _ => {}
    }
}

async fn serve_http2(server: &Server, io: impl AsyncRead + AsyncWrite + Unpin, seat: Seat) {
    let shared = Shared { account: Account::default(), valve: Valve::default(), seat };
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(MAX_STREAMS)
        // A healthy Envoy resets every call that times out, and after a stall that can be all of them.
        .max_pending_accept_reset_streams(4 * MAX_STREAMS as usize)
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_header_list_size(MAX_HEADER_BYTES)
        .handshake(Transport::new(io, &shared.valve));
    // A token of its own, so that connections do not contend for one lock.
    let stopping = server.shutdown.signal.child_token();
    let Some(Ok(Ok(connection))) = stopping.run_until_cancelled(timeout(READ_TIMEOUT, handshake)).await else {
        return;
    };
    let options = &server.options;
    let mut life = Life { driver: Driver::new(server, &shared, connection), options, pings: None, is_pinged: false };
    // A tenth either way, so that connections opened together do not all reconnect together.
    let age = Duration::try_from_secs_f64(options.max_age.as_secs_f64() * (0.9 + 0.2 * fastrand::f64()));
    if life.run(age.unwrap_or(Duration::MAX), options.max_idle, &stopping).await == End::Due {
        life.driver.connection.graceful_shutdown();
        life.run(options.max_age_grace, Duration::MAX, &CancellationToken::new()).await;
    }
}

#[derive(PartialEq, Eq)]
enum End {
    Closed,
    Due,
}

struct Life<'s, T> {
    driver: Driver<'s, T>,
    options: &'s Options,
    /// Taken at the first ping, since h2 checks it for every frame from then on.
    pings: Option<PingPong>,
    is_pinged: bool,
}

impl<T: AsyncRead + AsyncWrite + Unpin> Life<'_, T> {
    /// Serves for `span`, or until `stop`, or until there has been no call for `max_idle`.
    async fn run(&mut self, span: Duration, max_idle: Duration, stop: &CancellationToken) -> End {
        let started = Instant::now();
        let mut busy_at = started;
        loop {
            let ping_interval = self.options.ping_interval;
            let pause = span.saturating_sub(started.elapsed()).min(ping_interval).min(max_idle);
            tokio::select! {
                biased;
                () = poll_fn(|cx| self.driver.poll(cx)) => return End::Closed,
                () = stop.cancelled() => return End::Due,
                () = sleep(pause) => {}
            }
            if started.elapsed() >= span {
                return End::Due;
            }
            let was_called = std::mem::take(&mut self.driver.was_called);
            if !was_called && pause == ping_interval && !self.answers_pings() {
                debug!("closing a gRPC connection that does not answer pings");
                return End::Closed;
            }
            if was_called || self.driver.connection.has_streams() {
                busy_at = Instant::now();
            } else if busy_at.elapsed() >= max_idle {
                return End::Due;
            }
        }
    }

    /// Whether the last ping, if any, was answered. Sends the next.
    fn answers_pings(&mut self) -> bool {
        self.pings = self.pings.take().or_else(|| self.driver.connection.ping_pong());
        let Some(pings) = &mut self.pings else { return false };
        let was_pinged = std::mem::replace(&mut self.is_pinged, true);
        (!was_pinged || pings.poll_pong(&mut Context::from_waker(Waker::noop())).is_ready())
            && pings.send_ping(Ping::opaque()).is_ok()
    }
}
