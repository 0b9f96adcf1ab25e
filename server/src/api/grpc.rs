//! The gRPC port. Decisions are answered straight from the HTTP/2 connection, since tonic's layers
//! cost more than deciding does; every other method goes to tonic.

mod body;
mod connection;
mod driver;
mod fallback;
pub mod framing;
mod metered;
mod methods;
mod outgoing;
mod progress;
pub mod reflection;
mod reply;
mod transport;
mod unary;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use h2::RecvStream;
use h2::server::SendResponse;
use tonic::service::Routes;

use super::Api;
use crate::listener::memory::Account;
use crate::listener::{Accept, Listener, Shutdown};
use crate::tls;
use outgoing::Outgoing;
use reply::Reply;
use unary::Incoming;

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// How long a handshake, or the rest of a message that has begun, may take.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Roughly what h2 and a call keep for an open stream.
const STREAM_COST: usize = 2 << 10;

#[derive(Clone, Debug)]
pub struct Options {
    /// A connection is asked to reconnect at about this age, so that new replicas get traffic.
    pub max_age: Duration,
    /// How long it then has to finish its calls.
    pub max_age_grace: Duration,
    /// It is also asked once it has been without a call for this long.
    pub max_idle: Duration,
    /// How often a connection without calls is pinged, and how long it has to answer.
    pub ping_interval: Duration,
}

struct Server {
    api: Arc<Api>,
    routes: Routes,
    options: Options,
    tls: Option<Arc<tls::Acceptor>>,
    shutdown: Shutdown,
}

pub fn serve(
    listener: Listener<impl Accept>,
    api: Arc<Api>,
    options: Options,
    tls: Option<Arc<tls::Acceptor>>,
    shutdown: &Shutdown,
) -> Result<(), tonic_reflection::server::Error> {
    let routes = methods::tonic_routes(&api)?;
    let server = Arc::new(Server { api, routes, options, tls, shutdown: shutdown.clone() });
    listener.spawn(shutdown, move |stream, seat| connection::serve(Arc::clone(&server), stream, seat));
    Ok(())
}

/// Ends without a reply if it has answered by itself.
type Call<'s> = std::pin::Pin<Box<dyn Future<Output = Option<Reply<'s>>> + Send + 's>>;

impl Server {
    /// The work of one call, unless it has been refused.
    fn dispatch<'s>(
        &'s self,
        request: http::Request<RecvStream>,
        respond: SendResponse<Outgoing<'s>>,
        account: &'s Account,
        started: Instant,
    ) -> Option<Call<'s>> {
        let Some(method) = methods::fast(request.uri().path()) else {
            self.api.telemetry.count_other_call(request.uri().path());
            return Some(Box::pin(fallback::call(self, request, respond, account).map(|()| None)));
        };
        method(Incoming { api: &self.api, request, respond, account, started })
    }
}
