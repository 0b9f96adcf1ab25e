//! Seeing and steering a running fleet: the admin API and the console, on a listener of their own.

mod access;
mod changes;
mod console;
mod counters;
mod explain;
mod follow;
mod guard;
mod keys;
mod modes;
mod openapi;
mod overrides;
mod replica;
mod rules;
mod transport;

use std::net::SocketAddr;
use std::sync::Arc;

use tonic::Status;
use tracing::{info, warn};

use crate::api::Api;
use crate::listener::{BindError, Listener, Shutdown};
use crate::log_target::LIFECYCLE;
use crate::settings::Settings;
use crate::sync::Counts;
use crate::telemetry::logs::HashKey;
use access::{Grant, TokenError, Tokens};
pub use explain::explain_offline;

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

/// The admin API's methods, whichever way they are called.
#[derive(Clone)]
struct Service {
    api: Arc<Api>,
    /// None without Redis.
    counts: Option<Counts>,
    /// Set if callers' values are logged only as hashes.
    log_key: Option<HashKey>,
}

impl Service {
    /// Runs work that grows with the rules or the counters where it cannot hold up decisions.
    async fn aside<T: Send + 'static>(
        &self,
        grant: &Grant,
        work: impl FnOnce(&Self, &Grant) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let (service, grant) = (self.clone(), grant.clone());
        let done = tokio::task::spawn_blocking(move || work(&service, &grant)).await;
        done.map_err(|error| Status::internal(error.to_string()))?
    }
}

/// Opens the admin listener. `counts` is None without Redis.
pub async fn start(
    settings: &Settings,
    api: &Arc<Api>,
    counts: Option<Counts>,
    shutdown: &Shutdown,
) -> Result<(), AdminError> {
    let log_key = settings.logging.log_hash_key.clone();
    let settings = &settings.admin;
    let tokens = Tokens::load(settings)?;
    // Changes made elsewhere hold here even if this listener cannot open.
    tokio::spawn(follow::run(Arc::clone(&api.decider)));
    let service = Service { api: Arc::clone(api), counts, log_key };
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
    listener.serve_http1_and_http2(transport::routes(service, tokens)?, shutdown);
    Ok(())
}
