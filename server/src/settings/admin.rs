use std::fmt;
use std::num::ParseIntError;
use std::path::PathBuf;
use std::str::FromStr;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Admin API and console")]
pub struct Admin {
    /// The address for the admin API and the console. Any but a loopback address needs a token
    #[arg(long, env, default_value = Self::DEFAULT_HOST, value_name = "ADDRESS")]
    pub admin_host: String,

    /// Their port. Failing to bind the default address and port is only logged
    #[arg(long, env, default_value_t, value_name = "PORT")]
    pub admin_port: AdminPort,

    /// A token that may read and change everything
    #[arg(long, env, hide_env_values = true, value_name = "TOKEN")]
    pub admin_token: Option<AdminToken>,

    /// A file of tokens, one a line: NAME read|write TOKEN [DOMAIN...]
    #[arg(long, env, value_name = "FILE")]
    pub admin_tokens_file: Option<PathBuf>,
}

impl Admin {
    pub const DEFAULT_HOST: &str = "127.0.0.1";

    pub fn is_at_default_address(&self) -> bool {
        self.admin_host == Self::DEFAULT_HOST && self.admin_port == AdminPort::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AdminPort(pub u16);

impl Default for AdminPort {
    fn default() -> Self {
        Self(6071)
    }
}

impl FromStr for AdminPort {
    type Err = ParseIntError;

    /// Beside a Service named `admin`, Kubernetes gives every pod `ADMIN_PORT=tcp://...`, which is not meant for us.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() || text.contains("://") { Ok(Self::default()) } else { text.parse().map(Self) }
    }
}

impl fmt::Display for AdminPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Never shown, even in debug output.
#[derive(Clone)]
pub struct AdminToken(String);

impl AdminToken {
    /// None if it is blank, as an unset variable often is.
    pub fn text(&self) -> Option<&str> {
        Some(self.0.trim()).filter(|text| !text.is_empty())
    }
}

impl From<String> for AdminToken {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for AdminToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AdminToken(..)")
    }
}
