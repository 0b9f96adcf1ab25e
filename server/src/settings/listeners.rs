use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use rustls::pki_types::ServerName;
use tracing::warn;

use super::parse::{self, Switch, given};
use crate::api::grpc;
use crate::tls;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Listeners")]
pub struct Listeners {
    /// The address for HTTP
    #[arg(long, env, default_value = "0.0.0.0", value_name = "ADDRESS")]
    pub host: String,

    /// The port for HTTP: /json and /healthcheck
    #[arg(long, env, default_value_t = 8080)]
    pub port: u16,

    /// The address for gRPC
    #[arg(long, env, default_value = "0.0.0.0", value_name = "ADDRESS")]
    pub grpc_host: String,

    /// The port for gRPC
    #[arg(long, env, default_value_t = 8081, value_name = "PORT")]
    pub grpc_port: u16,

    /// Serve gRPC on this Unix socket instead of the port
    #[arg(long, env, value_name = "PATH")]
    pub grpc_uds: Option<String>,

    /// Serve gRPC over TLS
    #[arg(long, env, switch(false))]
    pub grpc_server_use_tls: bool,

    /// The server's certificate chain, as PEM. The TLS files are reloaded when they change
    #[arg(long, env, value_name = "FILE")]
    pub grpc_server_tls_cert: Option<String>,

    /// The server's private key, as PEM
    #[arg(long, env, value_name = "FILE")]
    pub grpc_server_tls_key: Option<String>,

    /// Require a client certificate from one of the authorities in this file, and trust no other
    #[arg(long, env, value_name = "FILE")]
    pub grpc_client_tls_cacert: Option<String>,

    /// Also require that the client's certificate covers this host name or address
    #[arg(long, env, value_name = "NAME")]
    pub grpc_client_tls_san: Option<String>,

    /// Ask a gRPC connection to reconnect at this age, give or take a tenth; 0 is never
    #[arg(long, env, default_value = "24h", value_parser = parse::duration, value_name = "TIME")]
    pub grpc_max_connection_age: Duration,

    /// Close it this long after asking; 0 is never
    #[arg(long, env, default_value = "1h", value_parser = parse::duration, value_name = "TIME")]
    pub grpc_max_connection_age_grace: Duration,

    /// Also ask once it has had no call for this long; 0 is never
    #[arg(long, env, default_value = "1h", value_parser = parse::duration, value_name = "TIME")]
    pub grpc_max_connection_idle: Duration,

    /// Ping a gRPC connection that has had no call for this long, and close it if it has not answered in as long again; 0 is never
    #[arg(long, env, default_value = "30s", value_parser = parse::duration, value_name = "TIME")]
    pub grpc_ping_interval: Duration,

    /// The most connections for gRPC, and again for HTTP. Idle ones give way to new ones
    #[arg(long, env, default_value = "10000", value_name = "N")]
    pub max_connections: NonZeroUsize,

    /// The address for the debug pages
    #[arg(long, env, default_value = "0.0.0.0", value_name = "ADDRESS")]
    pub debug_host: String,

    /// The port for the debug pages: /metrics, /rlconfig and /stats. Failing to bind it is only logged
    #[arg(long, env, default_value_t = 6070, value_name = "PORT")]
    pub debug_port: u16,

    /// On SIGTERM, how long to keep serving after health starts to fail
    #[arg(long, env, default_value = "5s", value_parser = parse::duration, value_name = "TIME")]
    pub drain_delay: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsSettingError {
    #[error("GRPC_SERVER_USE_TLS needs both GRPC_SERVER_TLS_CERT and GRPC_SERVER_TLS_KEY")]
    NoIdentity,
    #[error("GRPC_CLIENT_TLS_SAN needs GRPC_CLIENT_TLS_CACERT: without an authority, any client could claim the name")]
    NameWithoutAuthority,
    #[error("GRPC_CLIENT_TLS_SAN is {0:?}, which is not a host name or an IP address")]
    Name(String),
}

impl Listeners {
    pub fn grpc_socket(&self) -> Option<PathBuf> {
        given(&self.grpc_uds).map(PathBuf::from)
    }

    pub fn tls(&self) -> Result<Option<tls::Options>, TlsSettingError> {
        let path = |setting| given(setting).map(PathBuf::from);
        let (client_authorities, name) = (path(&self.grpc_client_tls_cacert), given(&self.grpc_client_tls_san));
        let identity = path(&self.grpc_server_tls_cert).zip(path(&self.grpc_server_tls_key));
        if !self.grpc_server_use_tls {
            if identity.is_some() || client_authorities.is_some() || name.is_some() {
                warn!("GRPC_SERVER_USE_TLS is off, so the other TLS settings are unused: gRPC is open to any client");
            }
            return Ok(None);
        }
        if name.is_some() && client_authorities.is_none() {
            return Err(TlsSettingError::NameWithoutAuthority);
        }
        let (certificate, key) = identity.ok_or(TlsSettingError::NoIdentity)?;
        let parse = |name: &str| ServerName::try_from(name.to_owned()).map_err(|_| TlsSettingError::Name(name.into()));
        Ok(Some(tls::Options { certificate, key, client_authorities, client_name: name.map(parse).transpose()? }))
    }

    pub fn grpc(&self) -> grpc::Options {
        let or_never = |time: Duration| if time.is_zero() { Duration::MAX } else { time };
        grpc::Options {
            max_age: or_never(self.grpc_max_connection_age),
            max_age_grace: or_never(self.grpc_max_connection_age_grace),
            max_idle: or_never(self.grpc_max_connection_idle),
            ping_interval: or_never(self.grpc_ping_interval),
        }
    }
}
