use super::parse::{self, Switch};
use crate::api::envoy;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Answers to Envoy")]
pub struct Answers {
    /// Add the three headers below to every answer
    #[arg(long, env, switch(false))]
    pub limit_response_headers_enabled: bool,

    /// The header for the limit
    #[arg(long, env, default_value = "RateLimit-Limit", value_parser = parse::header_name, value_name = "NAME")]
    pub limit_limit_header: String,

    /// The header for what remains
    #[arg(long, env, default_value = "RateLimit-Remaining", value_parser = parse::header_name, value_name = "NAME")]
    pub limit_remaining_header: String,

    /// The header for the seconds until the reset
    #[arg(long, env, default_value = "RateLimit-Reset", value_parser = parse::header_name, value_name = "NAME")]
    pub limit_reset_header: String,

    /// Return the request, and the metadata of the rules it passed, as dynamic metadata
    #[arg(long, env, switch(false))]
    pub response_dynamic_metadata: bool,
}

impl Answers {
    pub fn envoy(&self) -> envoy::Options {
        let names = [&self.limit_limit_header, &self.limit_remaining_header, &self.limit_reset_header];
        envoy::Options {
            headers: self.limit_response_headers_enabled.then(|| names.map(String::clone)),
            dynamic_metadata: self.response_dynamic_metadata,
        }
    }
}
