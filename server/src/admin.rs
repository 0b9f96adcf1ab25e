//! Seeing and steering a running fleet: the admin API and the console, on a listener of their own.

mod access;
mod changes;
mod guard;
mod modes;
mod transport;

use std::net::SocketAddr;
use std::sync::Arc;

use tracing::{info, warn};

use crate::api::Api;
use crate::api::listener::{BindError, Listener, Shutdown};
use crate::decision::{Decision, Request};
use crate::settings::Settings;
use crate::sync::Counts;
use crate::telemetry::LIFECYCLE;
use access::{TokenError, Tokens};

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error(transparent)]
    Tokens(#[from] TokenError),
    #[error("the admin API would be open to the network on {0}; set ADMIN_TOKEN or ADMIN_TOKENS_FILE")]
    Unprotected(SocketAddr),
    #[error("cannot describe the admin API: {0}")]
    Reflection(#[from] tonic_reflection::server::Error),
}

/// What this replica has lately been asked.
#[derive(Default)]
pub struct Insight {}

impl Insight {
    pub fn decided(&self, _request: &Request, _decision: &Decision<'_>) {}
}

/// The admin API's methods, whichever way they are called.
#[derive(Clone)]
struct Service {
    api: Arc<Api>,
    /// None without Redis.
    counts: Option<Counts>,
}

/// Opens the admin listener. `counts` is None without Redis.
pub async fn start(
    settings: &Settings,
    api: &Arc<Api>,
    counts: Option<Counts>,
    shutdown: &Shutdown,
) -> Result<(), AdminError> {
    let settings = &settings.admin;
    let tokens = Tokens::load(settings)?;
    let service = Service { api: Arc::clone(api), counts };
    let listener = match Listener::bind("the admin API", &settings.admin_host, settings.admin_port.0).await {
        Err(error) if settings.is_at_default_address() => {
            warn!("{error}");
            return Ok(());
        }
        bound => bound?,
    };
    if tokens.is_empty() && !listener.address.ip().is_loopback() {
        return Err(AdminError::Unprotected(listener.address));
    }
    info!(target: LIFECYCLE, "the console is at http://{}", listener.address);
    transport::serve(listener, transport::routes(service, tokens)?, shutdown);
    Ok(())
}
