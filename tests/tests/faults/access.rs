//! Sockets, passwords, ACL users and TLS.

use std::fs;
use std::path::PathBuf;

use ration_tests::topologies::{Cluster, sentinel};
use ration_tests::{Authority, RationBuilder, Redis, RedisBuilder, eventually, free_port};
use tempfile::TempDir;

use crate::rig::{assert_counts_in, shop};

/// The rules of the user that the manual describes.
fn documented_rules(user: &str) -> &'static str {
    let start = format!("ACL SETUSER {user} on >PASSWORD ");
    include_str!("../../../docs/redis.md").lines().find_map(|line| line.strip_prefix(&start)).unwrap()
}

#[test]
fn a_unix_socket_and_a_database_number_are_used() {
    let folder = TempDir::new().unwrap();
    let socket = folder.path().join("redis.sock").display().to_string();
    let redis = Redis::builder().args(["--unixsocket", &socket]).start();
    assert_counts_in(&redis, &shop().env("REDIS_SOCKET_TYPE", "unix").env("REDIS_URL", socket).start(), "al");

    shop().env("REDIS_URL", format!("{}/3", redis.url())).start().hit("shop", "cold=bo");
    assert!(redis.says("INFO", "db3:keys") && redis.stored_total("shop:cold=bo:f3600") == 0);
}

#[test]
fn the_documented_user_is_enough_and_its_password_can_rotate() {
    let mut redis = Redis::builder().args(["--requirepass", "harness"]).start();
    redis.password = Some("harness".into());
    redis.run(&format!("ACL SETUSER ration on >first-secret {}", documented_rules("ration")));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "ration:first-secret\n").unwrap();
    let builder = shop().redis(&redis).env("REDIS_AUTH_FILE", file.path().display()).env("LOG_LEVEL", "debug");
    let mut ration = builder.start();
    assert_counts_in(&redis, &ration, "al");

    redis.run("ACL SETUSER ration resetpass >second-secret");
    redis.run("CLIENT KILL USER ration");
    ration.wait_for_log("password was refused");
    fs::write(&file, "ration:second-secret\n").unwrap();
    assert_counts_in(&redis, &ration, "bo");
    assert!(ration.terminate().success() && !ration.log().contains("-secret"));
    let denied = format!("{:?}", redis.query::<redis::Value>(&["ACL", "LOG"]));
    assert!(!denied.contains("\"command\"") && !denied.contains("\"key\""), "{denied}");

    redis.run("ACL SETUSER ration -info");
    assert_counts_in(&redis, &builder.start(), "cy");
}

#[test]
fn a_password_stays_out_of_the_log_and_the_help() {
    // Redis repeats the arguments of a command that it does not know.
    let redis = Redis::builder().config("rename-command AUTH \"\"\n").start();
    let builder = shop().env("REDIS_URL", format!("redis://:hunter2@{}", redis.address)).env("LOG_LEVEL", "trace");
    let builder = builder.env("REDIS_AUTH", "hunter2").env("REDIS_SENTINEL_AUTH", "hunter2");
    for (ration, text) in [(builder.start(), "password was refused"), (builder.args(["--help"]).spawn(), "REDIS_AUTH")]
    {
        ration.wait_for_log(text);
        assert!(!ration.log().contains("hunter2"));
    }
}

/// One identity that serves both ends.
struct Certificates {
    files: [PathBuf; 3],
    _folder: TempDir,
}

impl Certificates {
    fn new(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Self { files: Authority::new("test").install(folder.path(), &[name]), _folder: folder }
    }

    /// It asks for a client certificate on `port`. The harness keeps its plain port.
    fn server(&self, builder: RedisBuilder, port: u16) -> RedisBuilder {
        let flags = ["--tls-cert-file", "--tls-key-file", "--tls-ca-cert-file"].into_iter().zip(&self.files);
        let builder = builder.args(flags.flat_map(|(flag, file)| [flag.to_owned(), file.display().to_string()]));
        builder.args(["--tls-port", &port.to_string(), "--tls-replication", "yes"])
    }

    fn client(&self) -> RationBuilder {
        let names = ["REDIS_TLS_CLIENT_CERT", "REDIS_TLS_CLIENT_KEY", "REDIS_TLS_CACERT"];
        names.iter().zip(&self.files).fold(shop(), |builder, (name, file)| builder.env(name, file.display()))
    }
}

#[test]
fn tls_checks_the_chain_always_and_the_name_unless_told() {
    let (certificates, stranger, port) = (Certificates::new("localhost"), Certificates::new("localhost"), free_port());
    let redis = certificates.server(Redis::builder(), port).start();
    let by_name = certificates.client().env("REDIS_URL", format!("rediss://localhost:{port}"));
    let by_number = certificates.client().env("REDIS_URL", format!("127.0.0.1:{port}")).env("REDIS_TLS", true);
    let any_name = by_number.clone().env("REDIS_TLS_SKIP_HOSTNAME_VERIFICATION", true);
    assert_counts_in(&redis, &by_name.start(), "al");
    assert_counts_in(&redis, &any_name.start(), "bo");

    // The system's roots still count when an authority is given.
    let other_authority = any_name.env("REDIS_TLS_CACERT", stranger.files[2].display());
    assert_counts_in(
        &redis,
        &other_authority.clone().env("SSL_CERT_FILE", certificates.files[2].display()).start(),
        "cy",
    );

    let anonymous = by_name.without_env("REDIS_TLS_CLIENT_CERT").without_env("REDIS_TLS_CLIENT_KEY");
    for (builder, cause) in [(by_number, "not valid for name"), (anonymous, "unavailable")] {
        let ration = builder.start();
        ration.wait_for_log(cause);
        assert!(!ration.reaches_store());
    }
    let ration = other_authority.start();
    ration.wait_for_log("invalid peer certificate");
    fs::copy(&certificates.files[2], &stranger.files[2]).unwrap();
    assert_counts_in(&redis, &ration, "di");
}

#[test]
fn tls_at_one_end_only_and_a_sentinel_taken_for_redis_are_explained() {
    let (certificates, port) = (Certificates::new("127.0.0.1"), free_port());
    let redis = certificates.server(Redis::builder(), port).start();
    shop().env("REDIS_URL", format!("127.0.0.1:{port}")).start().wait_for_log("if this server needs TLS");
    certificates.client().redis(&redis).env("REDIS_TLS", true).start().wait_for_log("if this server has no TLS");
    let sentinel = sentinel(redis.address.port(), 1, &[]).start();
    shop().redis(&sentinel).start().wait_for_log("set REDIS_TYPE=sentinel");
}

#[test]
fn sentinels_get_tls_and_their_own_login() {
    let (certificates, data_port, port) = (Certificates::new("127.0.0.1"), free_port(), free_port());
    let mut redis = certificates.server(Redis::builder().args(["--requirepass", "data"]), data_port).start();
    redis.password = Some("data".into());
    let sentinel = certificates.server(sentinel(data_port, 1, &[("auth-pass", "data")]), port).start();
    sentinel.run(&format!("ACL SETUSER finder on >watch {}", documented_rules("finder")));
    sentinel.run("ACL SETUSER default resetpass >other");

    let builder = certificates.client().env("REDIS_TYPE", "SENTINEL").env("REDIS_TLS", true);
    let builder = builder.env("REDIS_URL", format!("main,127.0.0.1:{},127.0.0.1:{port}", free_port()));
    assert_counts_in(
        &redis,
        &builder.env("REDIS_AUTH", "data").env("REDIS_SENTINEL_AUTH", "finder:watch").start(),
        "al",
    );
}

#[test]
fn cluster_nodes_get_tls_and_the_login() {
    let (certificates, ports) = (Certificates::new("127.0.0.1"), [(); 3].map(|()| free_port()));
    let node = |port| certificates.server(Redis::builder(), port).args(["--tls-cluster", "yes"]);
    let cluster = Cluster::of(ports.map(node).into(), 60_000);
    for node in &cluster.nodes {
        node.run(&format!("ACL SETUSER ration on >secret {}", documented_rules("ration")));
    }
    let url = format!("rediss://ration:secret@127.0.0.1:{}", ports[0]);
    let ration = certificates.client().env("REDIS_TYPE", "cluster").env("REDIS_URL", url).start();
    (0..30).for_each(|key| drop(ration.hit("shop", &format!("cold={key}"))));
    eventually("every node has counts", || cluster.nodes.iter().all(|node| !node.stored_totals().is_empty()));
    assert!(cluster.nodes.iter().all(|node| node.says("CLIENT LIST", "user=ration")));
}
