//! Opens the ports that callers use.

use std::sync::Arc;

use tracing::{info, warn};

use crate::api::{self, Api};
use crate::listener::{BindError, Listener, Shutdown, open_file_limit};
use crate::log_target::LIFECYCLE;
use crate::settings::{Settings, TlsSettingError};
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
    let tls = listeners.tls()?;
    let checks_clients = tls.as_ref().is_some_and(|tls| tls.client_authorities.is_some());
    let tls = tls.map(tls::Acceptor::start).transpose()?;
    // A flood on one port must leave files for the other ports, Redis and the config.
    let (wanted, files) = (listeners.max_connections.get(), open_file_limit());
    let (for_grpc, for_http) = (wanted.min(files / 2), wanted.min(files / 4));
    if for_grpc < wanted {
        warn!(files, grpc = for_grpc, http = for_http, "the open-file limit allows fewer than MAX_CONNECTIONS");
    }
    let grpc = match listeners.grpc_socket() {
        Some(path) => {
            let listener = Listener::bind_unix("gRPC", &path).await?.with_max_connections(for_grpc);
            api::grpc::serve(listener, Arc::clone(api), listeners.grpc(), tls, shutdown)?;
            path.display().to_string()
        }
        None => {
            let listener = Listener::bind("gRPC", &listeners.grpc_host, listeners.grpc_port).await?;
            let (address, listener) = (listener.address.to_string(), listener.with_max_connections(for_grpc));
            api::grpc::serve(listener, Arc::clone(api), listeners.grpc(), tls, shutdown)?;
            address
        }
    };
    let http = Listener::bind("HTTP", &listeners.host, listeners.port).await?.with_max_connections(for_http);
    if checks_clients && !http.address.ip().is_loopback() {
        warn!(http = %http.address, "the HTTP port decides calls without a client certificate; restrict who can reach it");
    }
    match Listener::bind("the debug pages", &listeners.debug_host, listeners.debug_port).await {
        Ok(debug) => debug.serve_http1(api::debug::routes(Arc::clone(api)), shutdown),
        Err(error) => warn!("{error}"),
    }
    info!(target: LIFECYCLE, %grpc, http = %http.address, "listening");
    http.serve_http1(api.telemetry.observe_http(api::http::routes(Arc::clone(api))), shutdown);
    Ok(())
}
