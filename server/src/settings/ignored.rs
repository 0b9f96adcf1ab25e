//! The variables of envoyproxy/ratelimit that have no meaning here, and why.

use tracing::info;

use crate::log_target::LIFECYCLE;

/// A `*` at the end of a name stands for the rest of it.
const IGNORED: &[(&[&str], &str)] = &[
    (&["RUNTIME_WATCH_ROOT"], "the rules' files are compared twice a second, which finds every kind of change"),
    (&["LOCAL_CACHE_SIZE_IN_BYTES"], "counters are always cached, within COUNTER_MEMORY"),
    (&["EXPIRATION_JITTER_MAX_SECONDS"], "a key expires soon after its window"),
    (
        &[
            "REDIS_POOL_SIZE",
            "REDIS_POOL_ON_EMPTY_BEHAVIOR",
            "REDIS_PIPELINE_WINDOW",
            "REDIS_PIPELINE_LIMIT",
            "REDIS_CLUSTER_PIPELINE_PARALLELISM",
        ],
        "calls share connections, in batches that form by themselves",
    ),
    (&["REDIS_PERSECOND*"], "limits of every unit are counted in the Redis of REDIS_URL"),
    (&["REDIS_STARTUP_*"], "the service starts without Redis, and never stops trying to reach it"),
    (&["MEMCACHE_*"], "counts are kept in Redis"),
    // Envoy Gateway sets it. Honouring it would shut out any client that works without a certificate today.
    (
        &["GRPC_SERVER_TLS_CA_CERT"],
        "envoyproxy/ratelimit does not read it either; GRPC_CLIENT_TLS_CACERT is what requires client certificates",
    ),
];

/// Names those that are set. Their values may be secrets.
pub fn log_ignored_variables() {
    let set = std::env::vars_os().filter(|(_, value)| !value.is_empty());
    let mut set: Vec<_> = set.filter_map(|(name, _)| name.into_string().ok()).collect();
    set.sort();
    for (patterns, reason) in IGNORED {
        let names: Vec<_> = set.iter().map(String::as_str).filter(|name| is_among(name, patterns)).collect();
        if !names.is_empty() {
            info!(target: LIFECYCLE, "ignoring {}: {reason}", names.join(", "));
        }
    }
}

fn is_among(name: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|&pattern| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start)))
}
