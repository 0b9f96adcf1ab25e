use std::time::Duration;

use super::parse::{self, Switch};
use crate::decision::{self, Charging};
use crate::limiter::{self, OnStoreFailure, Overshoot};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Counting")]
pub struct Counting {
    /// How far past a limit the fleet may go so that calls need not wait for Redis: 0, a percentage, or unbounded
    #[arg(long, env, default_value = "0", value_name = "MARGIN")]
    pub max_overshoot: Overshoot,

    /// What a replica admits while Redis does not answer: its share of what was left, allow, deny, or a number per window
    #[arg(long, env, default_value = "share", value_name = "POLICY")]
    pub on_store_failure: OnStoreFailure,

    /// The size of the fleet until Redis has said, for sharing out limits in an outage
    #[arg(long, env, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..), value_name = "N")]
    pub expected_replicas: u32,

    /// The longest that a call waits for Redis. Calls stop waiting after a silence this long, and at least 250ms
    #[arg(long, env, default_value = "250ms", value_parser = parse::duration, value_name = "TIME")]
    pub max_wait: Duration,

    /// The most memory that counters may take
    #[arg(long, env, default_value = "512MiB", value_parser = parse::bytes, value_name = "SIZE")]
    pub counter_memory: usize,

    /// What a new key gets when that memory is full of counters that must stay
    #[arg(long, env, value_enum, ignore_case = true, default_value = "deny", value_name = "ANSWER")]
    pub on_full: OnFull,

    /// Charge denied hits as envoyproxy/ratelimit does: false charges every descriptor, true only those over their limit. Unset, a denial charges only hits that state a weight
    #[arg(long, env, switch(None))]
    pub stop_cache_key_increment_when_overlimit: Option<bool>,

    /// Count and report as usual, but allow every request
    #[arg(long, env, switch(false))]
    pub shadow_mode: bool,

    /// Deny a request only when all its limited descriptors are over
    #[arg(long, env, switch(false))]
    pub quota_mode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OnFull {
    Deny,
    Allow,
}

impl Counting {
    pub fn limiter(&self, lanes: usize) -> limiter::Options {
        limiter::Options {
            lanes,
            replicas: self.expected_replicas,
            memory: self.counter_memory,
            allow_when_full: self.on_full == OnFull::Allow,
            ..limiter::Options::default()
        }
    }

    pub fn decider(&self) -> decision::Options {
        decision::Options {
            charging: match self.stop_cache_key_increment_when_overlimit {
                None => Charging::Weighted,
                Some(true) => Charging::Overflowing,
                Some(false) => Charging::Everything,
            },
            shadow_mode: self.shadow_mode,
            quota_mode: self.quota_mode,
            max_wait: self.max_wait,
            overshoot: self.max_overshoot,
            on_store_failure: self.on_store_failure,
        }
    }
}
