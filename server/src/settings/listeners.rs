use std::time::Duration;

use super::parse;
use crate::api::grpc;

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

    /// Ask a gRPC connection to reconnect at this age, give or take a tenth; 0 is never
    #[arg(long, env, default_value = "24h", value_parser = parse::duration, value_name = "TIME")]
    pub grpc_max_connection_age: Duration,

    /// Close it this long after asking; 0 is never
    #[arg(long, env, default_value = "1h", value_parser = parse::duration, value_name = "TIME")]
    pub grpc_max_connection_age_grace: Duration,

    /// The address for the debug pages
    #[arg(long, env, default_value = "0.0.0.0", value_name = "ADDRESS")]
    pub debug_host: String,

    /// The port for the debug pages: /rlconfig and /stats. Failing to bind it is only logged
    #[arg(long, env, default_value_t = 6070, value_name = "PORT")]
    pub debug_port: u16,

    /// On SIGTERM, how long to keep serving after health starts to fail
    #[arg(long, env, default_value = "5s", value_parser = parse::duration, value_name = "TIME")]
    pub drain_delay: Duration,
}

impl Listeners {
    pub fn grpc(&self) -> grpc::Options {
        let or_never = |time: Duration| if time.is_zero() { Duration::MAX } else { time };
        grpc::Options {
            max_age: or_never(self.grpc_max_connection_age),
            max_age_grace: or_never(self.grpc_max_connection_age_grace),
        }
    }
}
