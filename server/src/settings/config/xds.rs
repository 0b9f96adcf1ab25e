use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::reload::xds::{Backoff, Options, Server, ServerError, Tls};
use crate::settings::parse::{self, Switch};

const DEFAULT_MAX_MESSAGE_BYTES: usize = 4 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Rules over xDS")]
pub struct Xds {
    /// The control plane: host:port, dns:///host:port or unix:PATH
    #[arg(long, env, default_value = "localhost:18000", value_name = "TARGET")]
    config_grpc_xds_server_url: String,

    /// The node's id, by which the control plane picks its rules
    #[arg(long, env, default_value = "default", value_name = "ID")]
    config_grpc_xds_node_id: String,

    /// The node's metadata, as key=value,key=value
    #[arg(long, env, hide_env_values = true, value_name = "PAIRS")]
    config_grpc_xds_node_metadata: Option<String>,

    /// Headers for each stream, as name:value,name:value
    #[arg(long, env, hide_env_values = true, value_name = "PAIRS")]
    config_grpc_xds_client_additional_headers: Option<String>,

    /// Reach the control plane over TLS. The files are read again for each connection
    #[arg(long, env, switch(false))]
    config_grpc_xds_server_use_tls: bool,

    /// The certificate to show it
    #[arg(long, env, value_name = "PATH")]
    config_grpc_xds_client_tls_cert: Option<PathBuf>,

    /// That certificate's key
    #[arg(long, env, value_name = "PATH")]
    config_grpc_xds_client_tls_key: Option<PathBuf>,

    /// Authorities to trust as well as the system's
    #[arg(long, env, value_name = "PATH")]
    config_grpc_xds_server_tls_cacert: Option<PathBuf>,

    /// The name that its certificate must cover, if not its host's
    #[arg(long, env, value_name = "NAME")]
    config_grpc_xds_server_tls_san: Option<String>,

    /// The longest wait between tries until the first rules arrive
    #[arg(long, env, default_value = "3s", value_parser = parse::duration, value_name = "TIME")]
    config_grpc_xds_server_connect_retry_interval: Duration,

    /// The largest configuration to take; 0 is 4 MiB
    #[arg(long, env, default_value_t = 0, value_name = "BYTES")]
    xds_client_max_msg_size_in_bytes: usize,

    /// The wait after a stream breaks
    #[arg(long, env, default_value = "10s", value_parser = parse::duration, value_name = "TIME")]
    xds_client_backoff_initial_interval: Duration,

    /// The most that the wait grows to
    #[arg(long, env, default_value = "60s", value_parser = parse::duration, value_name = "TIME")]
    xds_client_backoff_max_interval: Duration,

    /// What each further failure multiplies the wait by. At 1 or less, it does not grow
    #[arg(long, env, default_value_t = 0.5, value_name = "FACTOR")]
    xds_client_backoff_random_factor: f64,

    /// Pick each wait at random, between the first and what it has grown to
    #[arg(long, env, switch(true))]
    xds_client_backoff_jitter: bool,
}

/// The headers may hold a token.
impl std::fmt::Debug for Xds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Xds").finish_non_exhaustive()
    }
}

impl Xds {
    pub(super) fn options(&self) -> Result<Options, ServerError> {
        let tls = self.config_grpc_xds_server_use_tls.then(|| self.tls()).transpose()?;
        let metadata = items(&self.config_grpc_xds_node_metadata).filter_map(|item| item.split_once('='));
        Ok(Options {
            server: Server { target: self.config_grpc_xds_server_url.clone(), tls },
            node_id: self.config_grpc_xds_node_id.clone(),
            node_metadata: metadata.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect(),
            headers: self.headers()?,
            max_message_bytes: match self.xds_client_max_msg_size_in_bytes {
                0 => DEFAULT_MAX_MESSAGE_BYTES,
                bytes => bytes,
            },
            backoff: Backoff {
                initial: self.xds_client_backoff_initial_interval,
                max: self.xds_client_backoff_max_interval,
                growth: self.xds_client_backoff_random_factor,
                jitter: self.xds_client_backoff_jitter,
                while_unconfigured: self.config_grpc_xds_server_connect_retry_interval,
            },
        })
    }

    fn tls(&self) -> Result<Tls, ServerError> {
        let (certificate, key) = (&self.config_grpc_xds_client_tls_cert, &self.config_grpc_xds_client_tls_key);
        if certificate.is_some() != key.is_some() {
            return Err(ServerError::HalfAnIdentity);
        }
        Ok(Tls {
            identity: certificate.clone().zip(key.clone()),
            authorities: self.config_grpc_xds_server_tls_cacert.clone(),
            name: self.config_grpc_xds_server_tls_san.clone(),
        })
    }

    fn headers(&self) -> Result<HeaderMap, ServerError> {
        let header = |item: &str| {
            let (name, value) = item.split_once(':')?;
            let mut value = HeaderValue::try_from(value.trim()).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name.trim()).ok()?, value))
        };
        let items = items(&self.config_grpc_xds_client_additional_headers);
        items.zip(1..).map(|(item, number)| header(item).ok_or(ServerError::Header(number))).collect()
    }
}

fn items(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|list| list.split(',')).filter(|item| !item.trim().is_empty())
}
