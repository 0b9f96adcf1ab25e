mod address;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::parse::{self, Switch, given};
use crate::sync::{Access, Address, FileError, Target, Tls, Topology};
use address::Servers;

/// Where envoyproxy/ratelimit looks for Redis unless told.
const DEFAULT_SOCKET: &str = "/var/run/nutcracker/ratelimit.sock";
/// A shorter `MAX_WAIT` hurries calls, but must not make an ordinary round trip look like an outage.
const LEAST_PATIENCE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(next_help_heading = "Redis")]
pub struct Redis {
    /// Where counts are shared: redis[s]://[user:password@]host:port[/db], host:port, or a socket's path. For Sentinel, name,host:port,...; for Cluster, host:port,... Without it, counts stay in this process
    #[arg(long = "redis", short = 'r', env = "REDIS_URL", hide_env_values = true, value_name = "URL")]
    pub url: Option<String>,

    /// How Redis is run
    #[arg(long, env, value_enum, ignore_case = true, default_value = "single", value_name = "TYPE")]
    pub redis_type: RedisType,

    /// What kind of address one node has. Unset, the form of the address decides
    #[arg(long, env, value_enum, ignore_case = true, value_name = "TYPE")]
    pub redis_socket_type: Option<SocketType>,

    /// A password, or user:password
    #[arg(long, env, hide_env_values = true, value_name = "SECRET")]
    pub redis_auth: Option<String>,

    /// A file that holds the same, read for each new connection
    #[arg(long, env, value_name = "FILE")]
    pub redis_auth_file: Option<String>,

    /// A password, or user:password, for the sentinels
    #[arg(long, env, hide_env_values = true, value_name = "SECRET")]
    pub redis_sentinel_auth: Option<String>,

    /// A file that holds the same, read for each new connection
    #[arg(long, env, value_name = "FILE")]
    pub redis_sentinel_auth_file: Option<String>,

    /// Use TLS to Redis and its sentinels, as a rediss:// address does
    #[arg(long, env, switch(false))]
    pub redis_tls: bool,

    /// Certificate authorities to trust beside the system's, as PEM
    #[arg(long, env, value_name = "FILE")]
    pub redis_tls_cacert: Option<String>,

    /// The certificate to show to Redis, as PEM
    #[arg(long, env, value_name = "FILE")]
    pub redis_tls_client_cert: Option<String>,

    /// That certificate's key, as PEM
    #[arg(long, env, value_name = "FILE")]
    pub redis_tls_client_key: Option<String>,

    /// Accept a certificate for any name, as long as a trusted authority signed it
    #[arg(long, env, switch(false))]
    pub redis_tls_skip_hostname_verification: bool,

    /// The longest that connecting and logging in may take. Calls do not wait for it
    #[arg(long, env, default_value = "2s", value_parser = parse::duration, value_name = "TIME")]
    pub redis_timeout: Duration,

    /// Goes before every key
    #[arg(long, env, default_value = "", hide_default_value = true, value_name = "TEXT")]
    pub cache_key_prefix: String,

    /// Report unhealthy while Redis is down
    #[arg(long, env, switch(false))]
    pub redis_health_check_active_connection: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum RedisType {
    Single,
    Sentinel,
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum SocketType {
    #[value(aliases = ["tcp4", "tcp6"])]
    Tcp,
    Unix,
}

/// Never repeats the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum RedisSettingError {
    #[error("the Redis address is not valid: {0}")]
    Address(&'static str),
    #[error("{0}")]
    Conflict(&'static str),
    #[error(transparent)]
    File(#[from] FileError),
}

use RedisSettingError::Conflict;

impl std::fmt::Debug for Redis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Redis").finish_non_exhaustive()
    }
}

impl Redis {
    /// None if counts are to stay in memory.
    pub fn target(&self, max_wait: Duration) -> Result<Option<Target>, RedisSettingError> {
        let url = match (self.url.as_deref().map(str::trim).filter(|url| !url.is_empty()), self.redis_type) {
            (Some(url), _) => url,
            (None, RedisType::Single) if Path::new(DEFAULT_SOCKET).exists() => DEFAULT_SOCKET,
            (None, RedisType::Single) => return Ok(None),
            (None, _) => return Err(Conflict("REDIS_TYPE is set, but REDIS_URL is not")),
        };
        if self.redis_timeout.is_zero() {
            return Err(Conflict("REDIS_TIMEOUT must be more than 0"));
        }
        let data_access = |servers: &Servers| self.access(servers, &self.redis_auth, &self.redis_auth_file);
        let (access, topology) = match self.redis_type {
            RedisType::Single => {
                let mut server = Servers::one(url, self.redis_socket_type)?;
                (data_access(&server)?, Topology::Single(server.addresses.remove(0)))
            }
            RedisType::Sentinel => {
                let (name, sentinels) = Servers::named_list(url)?;
                let access = self.access(&sentinels, &self.redis_sentinel_auth, &self.redis_sentinel_auth_file)?;
                let data = data_access(&Servers { has_tls: sentinels.has_tls, ..Servers::default() })?;
                (data, Topology::Sentinel { name: name.to_owned(), sentinels: sentinels.addresses, access })
            }
            RedisType::Cluster if self.cache_key_prefix.contains('{') => {
                return Err(Conflict("in a cluster, CACHE_KEY_PREFIX cannot hold `{`, which would pick the slot"));
            }
            RedisType::Cluster => {
                let seeds = Servers::list(url)?;
                (data_access(&seeds)?, Topology::Cluster(seeds.addresses))
            }
        };
        let (warnings, patience) = (self.warnings(&access), max_wait.max(LEAST_PATIENCE));
        Ok(Some(Target { topology, access, prefix: self.cache_key_prefix.clone(), patience, warnings }))
    }

    fn access(
        &self,
        servers: &Servers,
        secret: &Option<String>,
        file: &Option<String>,
    ) -> Result<Access, RedisSettingError> {
        let login = match (given(secret), given(file)) {
            (Some(_), Some(_)) => return Err(Conflict("give Redis's password in a variable or in a file, not both")),
            (Some(secret), None) => servers.login.clone().with(secret),
            (None, _) => servers.login.clone(),
        };
        let tls = (self.redis_tls || servers.has_tls).then(|| self.tls()).transpose()?;
        if tls.is_some() && matches!(servers.addresses[..], [Address::Unix(_)]) {
            return Err(Conflict("REDIS_TLS cannot be used on a Unix socket"));
        }
        let login_file = given(file).map(PathBuf::from);
        let access = Access { login, login_file, database: servers.database, tls, timeout: self.redis_timeout };
        access.read_files()?;
        Ok(access)
    }

    fn tls(&self) -> Result<Tls, RedisSettingError> {
        let identity = match (given(&self.redis_tls_client_cert), given(&self.redis_tls_client_key)) {
            (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
            (None, None) => None,
            _ => return Err(Conflict("set both REDIS_TLS_CLIENT_CERT and REDIS_TLS_CLIENT_KEY, or neither")),
        };
        let authority = given(&self.redis_tls_cacert).map(PathBuf::from);
        Ok(Tls { authority, identity, checks_name: !self.redis_tls_skip_hostname_verification })
    }

    /// About settings that are given and not acted on.
    fn warnings(&self, access: &Access) -> Vec<&'static str> {
        let any = |settings: &[&Option<String>]| settings.iter().any(|setting| given(setting).is_some());
        let mut warnings = Vec::new();
        if access.tls.is_none()
            && any(&[&self.redis_tls_cacert, &self.redis_tls_client_cert, &self.redis_tls_client_key])
        {
            warnings.push("the connection to Redis is not encrypted: certificates are given, but REDIS_TLS is off");
        }
        if self.redis_type != RedisType::Sentinel && any(&[&self.redis_sentinel_auth, &self.redis_sentinel_auth_file]) {
            warnings.push("the sentinels' password is not used, because REDIS_TYPE is not sentinel");
        }
        warnings
    }
}
