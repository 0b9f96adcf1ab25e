//! Every setting, written once: a flag that falls back to an environment variable. Where
//! envoyproxy/ratelimit has the setting, the variable has its name.

mod admin;
mod answers;
mod config;
mod counting;
mod environment;
mod ignored;
mod listeners;
mod logging;
pub mod parse;
mod redis;
#[cfg(test)]
mod reference;
mod telemetry;

pub use self::redis::*;
pub use admin::*;
pub use answers::Answers;
pub use config::Config;
pub use counting::Counting;
pub use environment::parse_command;
pub use ignored::log_ignored_variables;
pub use listeners::*;
pub use logging::Logging;
pub use parse::Switch;
pub use telemetry::*;

#[derive(Debug, clap::Args)]
pub struct Settings {
    #[command(flatten)]
    pub config: Config,
    #[command(flatten)]
    pub redis: Redis,
    #[command(flatten)]
    pub counting: Counting,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub listeners: Listeners,
    #[command(flatten)]
    pub logging: Logging,
    #[command(flatten)]
    pub telemetry: Telemetry,
    #[command(flatten)]
    pub admin: Admin,
}
