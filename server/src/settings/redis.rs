use std::path::Path;
use std::time::Duration;

use redis::{ConnectionInfo, IntoConnectionInfo};

use super::parse::Switch;
use crate::sync::Target;

/// Where envoyproxy/ratelimit looks for Redis unless told.
const DEFAULT_SOCKET: &str = "/var/run/nutcracker/ratelimit.sock";

#[derive(clap::Args)]
#[command(next_help_heading = "Redis")]
pub struct Redis {
    /// Where counts are shared: redis://[user:password@]host:port[/db], host:port, or a socket's path. Without it, counts stay in this process
    #[arg(long = "redis", short = 'r', env = "REDIS_URL", hide_env_values = true, value_name = "URL")]
    pub url: Option<String>,

    /// A password, or user:password
    #[arg(long, env, hide_env_values = true, value_name = "SECRET")]
    pub redis_auth: Option<String>,

    /// Goes before every key
    #[arg(long, env, default_value = "", hide_default_value = true, value_name = "TEXT")]
    pub cache_key_prefix: String,

    /// Report unhealthy while Redis is down
    #[arg(long, env, switch(false))]
    pub redis_health_check_active_connection: bool,
}

/// Never repeats the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("the Redis address is not valid ({0}); write redis://host:port, host:port, or the path of a socket")]
pub struct RedisSettingError(redis::RedisError);

impl std::fmt::Debug for Redis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Redis").finish_non_exhaustive()
    }
}

impl Redis {
    /// None if counts are to stay in memory.
    pub fn target(&self, patience: Duration) -> Result<Option<Target>, RedisSettingError> {
        let given = self.url.as_deref().map(str::trim).filter(|url| !url.is_empty());
        let Some(url) = given.or_else(|| Path::new(DEFAULT_SOCKET).exists().then_some(DEFAULT_SOCKET)) else {
            return Ok(None);
        };
        let redis = self.authenticated(address(url).map_err(RedisSettingError)?);
        Ok(Some(Target { redis, prefix: self.cache_key_prefix.clone(), patience }))
    }

    fn authenticated(&self, info: ConnectionInfo) -> ConnectionInfo {
        let Some(auth) = self.redis_auth.as_deref().filter(|auth| !auth.is_empty()) else { return info };
        let settings = info.redis_settings().clone();
        info.set_redis_settings(match auth.split_once(':') {
            Some(("", password)) => settings.set_password(password),
            Some((user, password)) => settings.set_username(user).set_password(password),
            None => settings.set_password(auth),
        })
    }
}

/// The form of the address says what kind of socket it is.
fn address(url: &str) -> redis::RedisResult<ConnectionInfo> {
    match url {
        _ if url.contains("://") => url.into_connection_info(),
        _ if url.starts_with(['/', '.']) => redis::ConnectionAddr::Unix(url.into()).into_connection_info(),
        _ => format!("redis://{url}").into_connection_info(),
    }
}
