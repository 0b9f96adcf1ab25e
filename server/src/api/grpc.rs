//! The gRPC port. Decisions are answered straight from the HTTP/2 connection, since tonic's layers
//! cost more than deciding does; every other method goes to tonic.

mod connection;
mod fallback;
pub mod framing;
mod methods;
mod unary;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use tonic::service::Routes;

use super::Api;
use super::listener::{Accept, Listener, Shutdown};
use crate::tls;
use unary::Incoming;

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// How long a handshake, or the rest of a message that has begun, may take.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Options {
    /// A connection is asked to reconnect at about this age, so that new replicas get traffic.
    pub max_age: Duration,
    /// How long it then has to finish its calls.
    pub max_age_grace: Duration,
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
    listener.spawn(shutdown, move |stream| connection::serve(Arc::clone(&server), stream));
    Ok(())
}

type Call<'s> = std::pin::Pin<Box<dyn Future<Output = ()> + Send + 's>>;

impl Server {
    /// The work of one call, unless it has been refused or handed to tonic.
    fn dispatch(&self, request: http::Request<RecvStream>, respond: SendResponse<Bytes>) -> Option<Call<'_>> {
        let incoming = Incoming { api: &self.api, request, respond };
        let Some(method) = methods::fast(incoming.request.uri().path()) else {
            let Incoming { request, respond, .. } = incoming;
            self.api.telemetry.count_other_call(request.uri().path());
            self.shutdown.tasks.spawn(fallback::call(
                self.routes.clone(),
                request,
                respond,
                self.shutdown.signal.clone(),
            ));
            return None;
        };
        method(incoming)
    }
}
