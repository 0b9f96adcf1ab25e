use std::time::Duration;

use super::{tags, variable};
use crate::settings::{Switch, parse};
use crate::telemetry::rename::Rename;
use crate::telemetry::statsd::{self, Dialect};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "StatsD")]
pub struct Statsd {
    /// Send metrics to StatsD, over TCP. Setting its host or port turns this on too
    #[arg(long, env, switch(None))]
    pub use_statsd: Option<bool>,

    /// Send metrics to DogStatsD, over UDP
    #[arg(long, env, switch(false))]
    pub use_dog_statsd: bool,

    /// The host of either [default: localhost]
    #[arg(long, env, value_name = "HOST")]
    pub statsd_host: Option<String>,

    /// The port of either [default: 8125]
    #[arg(long, env, value_name = "PORT")]
    pub statsd_port: Option<u16>,

    /// How often to send
    #[arg(long, env, default_value = "10s", value_parser = interval, value_name = "TIME")]
    pub stats_flush_interval: Duration,

    /// Rules that rename DogStatsD metrics. Each X has DOG_STATSD_MOGRIFIER_X_PATTERN, _NAME and _TAGS
    #[arg(long, env, value_delimiter = ',', value_name = "NAMES")]
    pub use_dog_statsd_mogrifiers: Vec<String>,
}

impl Statsd {
    /// None unless one was asked for.
    pub fn sink(&self) -> Result<Option<statsd::Statsd>, String> {
        let host = self.statsd_host.as_deref().filter(|host| !host.is_empty());
        let dialect = match (self.use_statsd, self.use_dog_statsd) {
            (Some(true), true) => return Err("USE_STATSD and USE_DOG_STATSD are both on; choose one".to_owned()),
            (_, true) => {
                let names = self.use_dog_statsd_mogrifiers.iter().map(|name| name.trim());
                Dialect::Dog(names.filter(|name| !name.is_empty()).map(mogrifier).collect::<Result<_, _>>()?)
            }
            (is_on, false) if is_on.unwrap_or(host.is_some() || self.statsd_port.is_some()) => Dialect::Plain,
            _ => return Ok(None),
        };
        Ok(Some(statsd::Statsd::new(host.unwrap_or("localhost"), self.statsd_port.unwrap_or(8125), dialect)))
    }
}

fn mogrifier(name: &str) -> Result<Rename, String> {
    let prefix = format!("DOG_STATSD_MOGRIFIER_{}", name.to_uppercase());
    let part = |part| {
        variable(&format!("{prefix}_{part}"))
            .ok_or_else(|| format!("USE_DOG_STATSD_MOGRIFIERS names {name}, but {prefix}_{part} is not set"))
    };
    let tags = tags(&part("TAGS").unwrap_or_default()).map_err(|error| format!("{prefix}_TAGS is invalid: {error}"))?;
    Rename::new(&part("PATTERN")?, &part("NAME")?, tags)
        .map_err(|error| format!("{prefix}_PATTERN is invalid: {error}"))
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = Some(parse::duration(text)?).filter(|time| (1..=86_400_000).contains(&time.as_millis()));
    interval.ok_or_else(|| "write a duration from 1ms to 24h".to_owned())
}
