use clap::builder::{NonEmptyStringValueParser, TypedValueParser};
use tracing::level_filters::LevelFilter;

use super::Switch;
use crate::telemetry::logs::{Format, HashKey};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Logs")]
pub struct Logging {
    /// trace, debug, info, warn or error. Starts, stops and reloads are logged at warn too
    #[arg(long, env, default_value = "warn", value_parser = level, value_name = "LEVEL")]
    pub log_level: LevelFilter,

    /// How lines are written to standard error
    #[arg(long, env, value_enum, ignore_case = true, default_value = "text", value_name = "FORMAT")]
    pub log_format: Format,

    /// Log each denial, whatever the level
    #[arg(long, env, switch(false))]
    pub log_denials: bool,

    /// The most denials logged in a second. The rest are counted in one line
    #[arg(long, env, default_value_t = 100, value_name = "COUNT")]
    pub log_denials_per_second: u64,

    /// Log a denial's values as their HMAC-SHA256 under this key
    #[arg(long, env, hide_env_values = true, value_parser = hash_key(), value_name = "SECRET")]
    pub log_hash_key: Option<HashKey>,
}

fn hash_key() -> impl TypedValueParser<Value = HashKey> {
    NonEmptyStringValueParser::new().map(|secret| HashKey::new(&secret))
}

fn level(text: &str) -> Result<LevelFilter, String> {
    match text.to_ascii_lowercase().as_str() {
        "warning" => Ok(LevelFilter::WARN),
        "fatal" | "panic" => Ok(LevelFilter::ERROR),
        name => name.parse().map_err(|_| "use trace, debug, info, warn or error".to_owned()),
    }
}
