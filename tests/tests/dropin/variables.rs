//! Every variable of envoyproxy/ratelimit is a setting here, or is named in the log as ignored.

use std::collections::BTreeSet;

use ration_tests::{Ration, RationBuilder, Redis, clear_of_the_hour, fixed_window, free_address, per_user, run_ration};

/// Those that hold text, a list or a map, and that it starts with when they are empty.
const MAY_BE_EMPTY: &str =
    "GRPC_UDS GRPC_SERVER_TLS_CERT GRPC_SERVER_TLS_KEY GRPC_CLIENT_TLS_CACERT GRPC_CLIENT_TLS_SAN
    LOG_FORMAT CONFIG_GRPC_XDS_SERVER_URL CONFIG_GRPC_XDS_NODE_ID CONFIG_GRPC_XDS_NODE_METADATA
    CONFIG_GRPC_XDS_CLIENT_ADDITIONAL_HEADERS CONFIG_GRPC_XDS_CLIENT_TLS_CERT CONFIG_GRPC_XDS_CLIENT_TLS_KEY
    CONFIG_GRPC_XDS_SERVER_TLS_CACERT CONFIG_GRPC_XDS_SERVER_TLS_SAN LIMIT_LIMIT_HEADER LIMIT_REMAINING_HEADER
    LIMIT_RESET_HEADER BACKEND_TYPE CACHE_KEY_PREFIX REDIS_SOCKET_TYPE REDIS_URL REDIS_AUTH REDIS_SENTINEL_AUTH
    REDIS_TLS_CLIENT_CERT REDIS_TLS_CLIENT_KEY REDIS_TLS_CACERT REDIS_POOL_ON_EMPTY_BEHAVIOR REDIS_PERSECOND_URL
    REDIS_PERSECOND_TYPE REDIS_PERSECOND_SOCKET_TYPE REDIS_PERSECOND_AUTH REDIS_PERSECOND_SENTINEL_AUTH
    REDIS_PERSECOND_POOL_ON_EMPTY_BEHAVIOR MEMCACHE_HOST_PORT MEMCACHE_SRV MEMCACHE_TLS_CLIENT_CERT
    MEMCACHE_TLS_CLIENT_KEY MEMCACHE_TLS_CACERT STATSD_HOST EXTRA_TAGS USE_DOG_STATSD_MOGRIFIERS PROMETHEUS_ADDR
    PROMETHEUS_PATH PROMETHEUS_MAPPER_YAML TRACING_EXPORTER_PROTOCOL TRACING_SERVICE_NAME TRACING_SERVICE_NAMESPACE
    TRACING_SERVICE_INSTANCE_ID";

/// The rest, but for `DOG_STATSD_MOGRIFIER_*`, whose names the user chooses.
const OTHERS: &str = "HOST PORT GRPC_HOST GRPC_PORT DEBUG_HOST DEBUG_PORT GRPC_MAX_CONNECTION_AGE
    GRPC_MAX_CONNECTION_AGE_GRACE GRPC_SERVER_USE_TLS LOG_LEVEL CONFIG_TYPE FORCE_START_WITHOUT_INITIAL_CONFIG
    HEALTHY_WITH_AT_LEAST_ONE_CONFIG_LOADED RUNTIME_ROOT RUNTIME_SUBDIRECTORY RUNTIME_APPDIRECTORY
    RUNTIME_IGNOREDOTFILES RUNTIME_WATCH_ROOT MERGE_DOMAIN_CONFIG CONFIG_GRPC_XDS_SERVER_USE_TLS
    CONFIG_GRPC_XDS_SERVER_CONNECT_RETRY_INTERVAL XDS_CLIENT_MAX_MSG_SIZE_IN_BYTES XDS_CLIENT_BACKOFF_INITIAL_INTERVAL
    XDS_CLIENT_BACKOFF_MAX_INTERVAL XDS_CLIENT_BACKOFF_RANDOM_FACTOR XDS_CLIENT_BACKOFF_JITTER SHADOW_MODE QUOTA_MODE
    STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT RESPONSE_DYNAMIC_METADATA LIMIT_RESPONSE_HEADERS_ENABLED NEAR_LIMIT_RATIO
    LOCAL_CACHE_SIZE_IN_BYTES EXPIRATION_JITTER_MAX_SECONDS REDIS_TYPE REDIS_TLS REDIS_TLS_SKIP_HOSTNAME_VERIFICATION
    REDIS_POOL_SIZE REDIS_TIMEOUT REDIS_PIPELINE_WINDOW REDIS_PIPELINE_LIMIT REDIS_CLUSTER_PIPELINE_PARALLELISM
    REDIS_PERSECOND REDIS_PERSECOND_TLS REDIS_PERSECOND_POOL_SIZE REDIS_PERSECOND_TIMEOUT
    REDIS_PERSECOND_PIPELINE_WINDOW REDIS_PERSECOND_PIPELINE_LIMIT REDIS_PERSECOND_CLUSTER_PIPELINE_PARALLELISM
    REDIS_STARTUP_INITIAL_INTERVAL REDIS_STARTUP_MAX_INTERVAL REDIS_STARTUP_MAX_ELAPSED_TIME
    REDIS_HEALTH_CHECK_ACTIVE_CONNECTION MEMCACHE_SRV_REFRESH MEMCACHE_MAX_IDLE_CONNS MEMCACHE_TLS
    MEMCACHE_TLS_SKIP_HOSTNAME_VERIFICATION USE_STATSD USE_DOG_STATSD USE_PROMETHEUS DISABLE_STATS STATSD_PORT
    STATS_FLUSH_INTERVAL PROMETHEUS_RESPONSE_TIME_AS_MILLISECONDS TRACING_ENABLED TRACING_SAMPLING_RATE";

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn with<'a>(builder: RationBuilder, names: impl IntoIterator<Item = &'a str>, value: &str) -> RationBuilder {
    names.into_iter().fold(builder, |builder, name| builder.env(name, value))
}

#[test]
fn each_is_a_setting_or_is_logged_once_without_its_value() {
    let help = String::from_utf8(run_ration(&["--help"]).stdout).unwrap();
    let settings: BTreeSet<_> = help.split("[env:").skip(1).flat_map(|rest| words(rest).next()).collect();
    let all: BTreeSet<_> = words(MAY_BE_EMPTY).chain(words(OTHERS)).chain(["GRPC_SERVER_TLS_CA_CERT"]).collect();
    let ignored = &all - &settings;

    let redis = Redis::start();
    let mut ration = with(per_user(2).redis(&redis), ignored.iter().copied(), "hush").start();
    assert!(ration.terminate().success());
    let log = ration.log();
    let times = |name| words(&log).filter(|&word| word == name).count();
    let wrong: Vec<_> = ignored.iter().filter(|&&name| times(name) != 1).collect();
    assert!(wrong.is_empty() && !log.contains("hush"), "{wrong:?} in {log}");
    let claimed = log.lines().filter_map(|line| line.split_once("ignoring ")?.1.split_once(':'));
    assert!(claimed.flat_map(|(names, _)| words(names)).all(|name| !settings.contains(name)), "{log}");

    let page = include_str!("../../../docs/migration.md");
    let is_listed = |name: &str| {
        page.split('`').any(|code| {
            name == code || code.strip_suffix('*').is_some_and(|start| start.len() > 1 && name.starts_with(start))
        })
    };
    assert_eq!(ignored.iter().find(|name| !is_listed(name)), None);
}

#[test]
fn empty_text_is_as_good_as_none() {
    clear_of_the_hour();
    let mut ration = with(per_user(2), words(MAY_BE_EMPTY), "").start();
    assert_eq!(ration.admitted("shop", "user=al", 5), 2);
    assert!(ration.terminate().success() && !ration.log().contains("ignoring"));
}

#[test]
fn an_empty_app_directory_leaves_that_part_of_the_path_out() {
    clear_of_the_hour();
    let outer = Ration::builder().file("../outer.yaml", fixed_window("shop", "user", 2, "hour"));
    assert_eq!(outer.env("RUNTIME_APPDIRECTORY", "").start().admitted("shop", "user=al", 5), 2);
}

#[test]
fn a_value_that_cannot_be_honoured_stops_start_up_with_the_variable_and_the_reason() {
    for (name, value, reason) in [
        ("BACKEND_TYPE", "memcache", "cannot count in Memcached"),
        ("BACKEND_TYPE", "etcd", "is redis"),
        ("CONFIG_TYPE", "GRPC_XDS_DELTA", "GRPC_XDS_SOTW"),
        ("CONFIG_TYPE", "", "GRPC_XDS_SOTW"),
        ("GRPC_SERVER_USE_TLS", "", "boolean"),
        ("GRPC_PORT", "", "empty"),
        ("REDIS_TIMEOUT", "", "duration"),
    ] {
        let log = per_user(2).env(name, value).assert_refused(reason);
        assert!(log.contains(&format!("'{name}'")), "{log}");
    }
}

#[test]
fn rules_that_are_not_in_force_are_warned_of() {
    let folder = tempfile::TempDir::new().unwrap();
    let empty = Ration::builder().env("RATION_CONFIG", folder.path().display());
    empty.clone().start().wait_for_log("holds no rules, so nothing is limited");
    let following = empty.env("CONFIG_TYPE", "GRPC_XDS_SOTW").env("CONFIG_GRPC_XDS_SERVER_URL", free_address());
    following.spawn().wait_for_log("is not read");
}
