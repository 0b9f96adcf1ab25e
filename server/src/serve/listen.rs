//! Opens the ports that callers use.

use std::sync::Arc;

use tracing::{info, warn};

use crate::api::listener::{BindError, Listener, Shutdown};
use crate::api::{self, Api};
use crate::settings::Settings;
use crate::telemetry::LIFECYCLE;

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error("cannot describe the gRPC services: {0}")]
    Reflection(#[from] tonic_reflection::server::Error),
}

pub(super) async fn start(settings: &Settings, api: &Arc<Api>, shutdown: &Shutdown) -> Result<(), ListenError> {
    let listeners = &settings.listeners;
    let grpc = Listener::bind("gRPC", &listeners.grpc_host, listeners.grpc_port).await?;
    let http = Listener::bind("HTTP", &listeners.host, listeners.port).await?;
    match Listener::bind("the debug pages", &listeners.debug_host, listeners.debug_port).await {
        Ok(debug) => api::http::serve(debug, api::debug::routes(Arc::clone(api)), shutdown),
        Err(error) => warn!("{error}"),
    }
    info!(target: LIFECYCLE, grpc = %grpc.address, http = %http.address, "listening");
    api::grpc::serve(grpc, Arc::clone(api), listeners.grpc(), shutdown)?;
    api::http::serve(http, api::http::routes(Arc::clone(api)), shutdown);
    Ok(())
}
