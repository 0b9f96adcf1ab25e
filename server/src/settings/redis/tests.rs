use clap::{Args, FromArgMatches};

use super::*;

/// Reads flags alone, whatever the environment holds.
fn target(flags: &str) -> Result<Target, RedisSettingError> {
    let command = Redis::augment_args(clap::Command::new("").no_binary_name(true)).mut_args(|arg| arg.env(None));
    let settings = Redis::from_arg_matches(&command.try_get_matches_from(flags.split(' ')).unwrap()).unwrap();
    settings.target(Duration::ZERO).map(Option::unwrap)
}

fn describe(flags: &str) -> String {
    let access = |access: &Access| {
        let (login, tls) = access.read_files().unwrap();
        let (user, password) = (login.user.unwrap_or_default(), login.password.unwrap_or_default());
        format!("{user}|{password}|{}{}", access.database, if tls.is_some() { "|tls" } else { "" })
    };
    let list = |addresses: &[Address]| addresses.iter().map(Address::to_string).collect::<Vec<_>>().join("+");
    let target = target(flags).unwrap();
    let topology = match &target.topology {
        Topology::Single(address) => address.to_string(),
        Topology::Sentinel { name, sentinels, access: own } => format!("{name}@{} {}", list(sentinels), access(own)),
        Topology::Cluster(seeds) => list(seeds),
    };
    format!("{topology} {}", access(&target.access))
}

#[test]
fn every_form_of_address_is_read() {
    for (flags, expected) in [
        ("-r redis", "redis:6379 ||0"),
        ("-r [::1]:7000 --redis-socket-type TCP --redis-auth=", "[::1]:7000 ||0"),
        ("-r redis://al:p%2Fw,x@h:1/3", "h:1 al|p/w,x|3"),
        ("-r rediss://al:old@h:1 --redis-auth new", "h:1 al|new|0|tls"),
        ("-r redis://h:1 --redis-tls --redis-auth bo:p:w", "h:1 bo|p:w|0|tls"),
        ("-r h:1 --redis-auth :p:w", "h:1 |p:w|0"),
        ("-r /run/r.sock", "/run/r.sock ||0"),
        ("-r r.sock --redis-socket-type unix", "r.sock ||0"),
        ("-r unix:///run/r.sock?db=2", "/run/r.sock ||2"),
        ("-r a:1,rediss://:pw@b:2, --redis-type CLUSTER", "a:1+b:2 |pw|0|tls"),
        ("-r m,a:1,b:2 --redis-type Sentinel --redis-auth d --redis-sentinel-auth u:s", "m@a:1+b:2 u|s|0 |d|0"),
        ("-r m,rediss://:s@a:1 --redis-type sentinel", "m@a:1 |s|0|tls ||0|tls"),
    ] {
        assert_eq!(describe(flags), expected, "{flags}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_without_repeating_a_secret() {
    for (flags, cause) in [
        ("-r a:1,b:2", "REDIS_TYPE"),
        ("-r redis://:hunter2/x@h:1", "percent-encode"),
        ("-r redis://al:12#hunter2@h:1", "percent-encode"),
        ("-r rediss://:hunter2@h:1#insecure", "not read"),
        ("-r http://:hunter2@h:1", "redis://host:port"),
        ("-r h:1 --redis-socket-type unix", "is a host"),
        ("-r /r.sock --redis-socket-type tcp", "is a path"),
        ("-r /r.sock --redis-tls", "Unix socket"),
        ("-r h:1 --redis-timeout 0", "REDIS_TIMEOUT"),
        ("--redis-type cluster", "REDIS_URL"),
        ("-r redis://:hunter2@a:1,b:2 --redis-type sentinel", "name first"),
        ("-r m, --redis-type sentinel", "no host"),
        ("-r redis://a:1/2 --redis-type cluster", "database"),
        ("-r redis://:hunter2@a:1,redis://:other@b:1 --redis-type cluster", "different logins"),
        ("-r a:1 --redis-type cluster --cache-key-prefix {a}", "CACHE_KEY_PREFIX"),
        ("-r h:1 --redis-auth hunter2 --redis-auth-file f", "not both"),
        ("-r h:1 --redis-auth-file /no/such/file", "/no/such/file"),
        ("-r h:1 --redis-tls --redis-tls-client-cert c", "REDIS_TLS_CLIENT_KEY"),
        ("-r h:1 --redis-tls --redis-tls-cacert Cargo.toml", "PEM"),
    ] {
        let error = target(flags).err().unwrap_or_else(|| panic!("{flags} is accepted")).to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{flags}: {error}");
    }
}

#[test]
fn a_password_file_is_read_as_editors_save_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let flags = format!("-r h:1 --redis-auth-file {}", file.path().display());
    for text in ["al:p w", "al:p w\n", "\u{feff}al:p w\r\n\r\n"] {
        std::fs::write(&file, text).unwrap();
        assert_eq!(describe(&flags), "h:1 al|p w|0");
    }
    for text in ["\n", "al\npw\n"] {
        std::fs::write(&file, text).unwrap();
        assert!(target(&flags).is_err());
    }
}

#[test]
fn certificates_without_tls_draw_a_warning() {
    assert!(target("-r h:1 --redis-tls-cacert ca.crt").unwrap().warnings[0].contains("not encrypted"));
}
