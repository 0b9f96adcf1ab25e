//! Opens the ports that callers use.

use std::sync::Arc;

use tracing::{info, warn};

use crate::api::listener::{BindError, Listener, Shutdown};
use crate::api::{self, Api};
use crate::settings::{Settings, TlsSettingError};
use crate::telemetry::LIFECYCLE;
use crate::tls;

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error(transparent)]
    TlsSetting(#[from] TlsSettingError),
    #[error(transparent)]
    TlsFile(#[from] tls::FileError),
    #[error("cannot describe the gRPC services: {0}")]
    Reflection(#[from] tonic_reflection::server::Error),
}

pub(super) async fn start(settings: &Settings, api: &Arc<Api>, shutdown: &Shutdown) -> Result<(), ListenError> {
    let listeners = &settings.listeners;
    let tls = listeners.tls()?.map(tls::Acceptor::start).transpose()?;
    let grpc = match listeners.grpc_socket() {
        Some(path) => {
            let listener = Listener::bind_unix("gRPC", &path).await?;
            api::grpc::serve(listener, Arc::clone(api), listeners.grpc(), tls, shutdown)?;
            path.display().to_string()
        }
        None => {
            let listener = Listener::bind("gRPC", &listeners.grpc_host, listeners.grpc_port).await?;
            let address = listener.address.to_string();
            api::grpc::serve(listener, Arc::clone(api), listeners.grpc(), tls, shutdown)?;
            address
        }
    };
    let http = Listener::bind("HTTP", &listeners.host, listeners.port).await?;
    match Listener::bind("the debug pages", &listeners.debug_host, listeners.debug_port).await {
        Ok(debug) => api::http::serve(debug, api::debug::routes(Arc::clone(api)), shutdown),
        Err(error) => warn!("{error}"),
    }
    info!(target: LIFECYCLE, %grpc, http = %http.address, "listening");
    api::http::serve(http, api::http::routes(Arc::clone(api)), shutdown);
    Ok(())
}
