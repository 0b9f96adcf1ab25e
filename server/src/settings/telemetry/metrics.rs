use super::{Tags, ratio, tags};
use crate::settings::Switch;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Metrics")]
pub struct Metrics {
    /// Serve and send no metrics
    #[arg(long, env, switch(false))]
    pub disable_stats: bool,

    /// The most series that a metric has. Configured rules keep theirs even beyond it
    #[arg(long, env, default_value_t = 2000, value_name = "COUNT")]
    pub metrics_max_series: usize,

    /// The share of a limit past which hits count as near it
    #[arg(long, env, default_value = "0.8", value_parser = ratio, value_name = "RATIO")]
    pub near_limit_ratio: f64,

    /// Tags or labels for every metric, as key:value,key:value
    #[arg(long, env, value_parser = tags, value_name = "TAGS")]
    pub extra_tags: Option<Tags>,

    /// Serve metrics on a port of their own, as well as at /metrics on the debug port
    #[arg(long, env, switch(false))]
    pub use_prometheus: bool,

    /// That port's address. With no host, every interface. Failing to bind it is only logged
    #[arg(long, env, default_value = ":9090", value_parser = address, value_name = "HOST:PORT")]
    pub prometheus_addr: (String, u16),

    /// The path on that port
    #[arg(long, env, default_value = "/metrics", value_parser = path, value_name = "PATH")]
    pub prometheus_path: String,

    /// A statsd_exporter mapping file that renames the ratelimit_* metrics
    #[arg(long, env, value_name = "FILE")]
    pub prometheus_mapper_yaml: Option<String>,

    /// Put milliseconds in ratelimit_service_response_time_seconds, for dashboards that expect them
    #[arg(long, env, switch(false))]
    pub prometheus_response_time_as_milliseconds: bool,
}

fn address(text: &str) -> Result<(String, u16), String> {
    let address = text.trim().rsplit_once(':').and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
    address.ok_or_else(|| "write an address such as :9090 or 127.0.0.1:9090".to_owned())
}

fn path(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(format!("/{}", text.trim().trim_start_matches('/')))
}
