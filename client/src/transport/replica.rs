//! Keeps a connection to one replica, and finds out whether it should get calls.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tonic::Code;
use tracing::debug;

use super::link::{self, Dialer, Fault, Link};
use super::roster::{Seat, Standing, State};

/// For TCP, TLS and the first probe together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// Well inside the five seconds for which a stopping replica goes on serving.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn keep(seat: Seat, dialer: Arc<Dialer>) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let started = Instant::now();
        let connected = timeout(CONNECT_TIMEOUT, connect(&dialer, seat.address)).await;
        match connected.unwrap_or_else(|_| Err(format!("no answer within {CONNECT_TIMEOUT:?}"))) {
            Ok((link, closed, standing)) => {
                tokio::select! {
                    _ = closed => {}
                    reason = watch(&seat, &dialer, link, standing) => debug!(replica = %seat.address, reason, "reconnecting"),
                }
                // Calls in flight keep the old connection open until they end.
                seat.set(State::Connecting);
                pause = SHORTEST_PAUSE;
            }
            Err(reason) => {
                seat.set(State::Down(reason));
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
        sleep_until(started + pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    }
}

/// A frozen process still accepts connections, so only an answered probe counts.
async fn connect(dialer: &Dialer, address: SocketAddr) -> Result<(Arc<Link>, JoinHandle<()>, Standing), String> {
    let (link, closed) = dialer.dial(address).await.map_err(|error| error.to_string())?;
    let standing = probe(dialer, &link).await;
    let standing =
        standing.map_err(|reason| format!("{reason} (check that it is the gRPC port, and its TLS settings)"))?;
    Ok((Arc::new(link), closed, standing))
}

/// Probes now and then, and at once when a call has had trouble. Returns why the connection is no good.
async fn watch(seat: &Seat, dialer: &Dialer, link: Arc<Link>, mut standing: Standing) -> String {
    loop {
        seat.set(State::Up(Arc::clone(&link), standing));
        tokio::select! {
            () = link.trouble.notified() => {}
            () = sleep(PROBE_INTERVAL) => {}
        }
        standing = match timeout(PROBE_TIMEOUT, probe(dialer, &link)).await {
            Ok(Ok(standing)) => standing,
            Ok(Err(reason)) => return reason,
            Err(_) => return format!("no answer within {PROBE_TIMEOUT:?}"),
        };
    }
}

/// `grpc.health.v1.HealthCheckResponse`.
#[derive(prost::Message)]
struct Health {
    #[prost(int32, tag = "1")]
    status: i32,
}

const SERVING: i32 = 1;

async fn probe(dialer: &Dialer, link: &Link) -> Result<Standing, String> {
    match link.call(dialer.head("/grpc.health.v1.Health/Check"), link::frame(&(), 0)).await {
        Ok(Health { status: SERVING }) => Ok(Standing::Serving),
        Ok(Health { .. }) => Ok(Standing::Unhealthy),
        Err(Fault::Status(status)) if status.code() == Code::Unavailable => Ok(Standing::Unhealthy),
        // A server with no health service has still shown that it is alive.
        Err(Fault::Status(_)) => Ok(Standing::Serving),
        Err(Fault::Closed(reason) | Fault::Refused(reason) | Fault::Broken(reason)) => Err(reason),
    }
}
