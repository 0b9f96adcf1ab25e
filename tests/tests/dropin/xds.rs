//! The xDS client.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ration_proto::envoy::xds::{RateLimitConfig, RateLimitUnit};
use ration_tests::{Authority, Http, Ration, RationBuilder, clear_of_the_hour, eventually_eq, free_address, request};
use tempfile::TempDir;

use crate::plane::{Plane, config, limited};

fn following(plane: SocketAddr) -> RationBuilder {
    Ration::builder()
        .env("CONFIG_TYPE", "GRPC_XDS_SOTW")
        .env("CONFIG_GRPC_XDS_SERVER_URL", plane)
        .env("XDS_CLIENT_BACKOFF_INITIAL_INTERVAL", "100ms")
}

fn forced(plane: SocketAddr) -> RationBuilder {
    following(plane).env("FORCE_START_WITHOUT_INITIAL_CONFIG", true)
}

fn shop(key: &str, limit: u32) -> RateLimitConfig {
    config("shop", vec![limited(key, limit, RateLimitUnit::Hour)])
}

fn health(ration: &Ration) -> Option<u16> {
    Http::get(ration.http, "/healthcheck").try_send().ok().map(|reply| reply.status)
}

#[test]
fn the_ports_open_once_a_late_server_has_sent_rules() {
    clear_of_the_hour();
    let address = free_address();
    let mut ration = following(address)
        .env("CONFIG_GRPC_XDS_NODE_ID", "west-1")
        .env("CONFIG_GRPC_XDS_NODE_METADATA", "zone=west,dropped,sum=a=b")
        .env("CONFIG_GRPC_XDS_CLIENT_ADDITIONAL_HEADERS", "Authorization:Bearer hush,x-team:edge")
        .env("MERGE_DOMAIN_CONFIG", true)
        .env("LOG_LEVEL", "debug")
        .spawn();
    ration.wait_for_log("no stream from the xDS server");

    let plane = Plane::start_at(address);
    let (mut stream, first) = plane.accept();
    assert_eq!(health(&ration), None);
    assert_eq!((&*first.version_info, &*first.response_nonce), ("", ""));
    let node = serde_json::to_value(first.node).unwrap();
    assert_eq!(node, serde_json::json!({"id": "west-1", "metadata": {"zone": "west", "sum": "a=b"}}));
    assert_eq!(["authorization", "x-team"].map(|name| stream.headers.get(name).unwrap()), ["Bearer hush", "edge"]);

    stream.install("1", &[shop("user", 2), shop("app", 3)]);
    ration.wait_until_healthy();
    assert_eq!([ration.admitted("shop", "user=al", 9), ration.admitted("shop", "app=web", 9)], [2, 3]);
    stream.install("2", &[]);
    assert_eq!(ration.admitted("shop", "user=al", 9), 9);
    assert!(ration.terminate().success() && !ration.log().contains("hush"));
}

#[test]
fn a_signal_ends_the_wait_for_the_first_rules() {
    let plane = Plane::start();
    let mut ration = following(plane.address).spawn();
    let _stream = plane.accept();
    assert!(ration.terminate().success());
}

#[test]
fn health_can_wait_for_rules_and_a_refused_first_offer_brings_none() {
    let plane = Plane::start();
    let ration = following(plane.address).env("HEALTHY_WITH_AT_LEAST_ONE_CONFIG_LOADED", true).spawn();
    let (mut stream, _) = plane.accept();
    assert_eq!(stream.offer("1", &[shop("", 1)]).version_info, "");
    eventually_eq(|| health(&ration), Some(500));
    assert!(ration.client().try_decide(&request("shop", &["user=al"])).is_err());
    stream.install("2", &[shop("user", 1)]);
    assert_eq!(health(&ration), Some(200));
}

#[test]
fn a_server_that_repeats_a_refused_version_is_slowed_and_logged_once() {
    let plane = Plane::start();
    let ration = forced(plane.address).start();
    let (mut stream, _) = plane.accept();
    let started = Instant::now();
    (0..2).for_each(|_| assert!(stream.offer("1", &[shop("", 1)]).error_detail.is_some()));
    assert!(started.elapsed() >= Duration::from_secs(1));
    stream.install("2", &[shop("user", 1)]);
    ration.wait_for_log("configuration loaded");
    assert_eq!(ration.log().matches("the configuration is invalid").count(), 1);
}

#[test]
fn a_response_over_the_cap_names_the_setting_and_keeps_the_rules() {
    clear_of_the_hour();
    let plane = Plane::start();
    let ration = forced(plane.address).env("XDS_CLIENT_MAX_MSG_SIZE_IN_BYTES", 1000).start();
    let (mut stream, _) = plane.accept();
    stream.install("1", &[shop("user", 1)]);
    stream.send("2", &[shop(&"k".repeat(1000), 1)]);
    ration.wait_for_log("larger than XDS_CLIENT_MAX_MSG_SIZE_IN_BYTES");
    assert_eq!(plane.accept().1.version_info, "1");
    assert_eq!(ration.admitted("shop", "user=al", 3), 1);
}

#[test]
fn each_connection_reads_the_certificates_again_and_checks_the_servers() {
    let (plane, address) = (Plane::start(), free_address());
    let [ours, theirs] = [(); 2].map(|()| TempDir::new().unwrap());
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let [certificate, key, authority] = old.install(ours.path(), &["ration"]);
    new.install(theirs.path(), &["plane.test"]);
    let _front = plane.behind_tls(address, theirs.path());
    let secure = forced(address)
        .env("CONFIG_GRPC_XDS_SERVER_USE_TLS", true)
        .env("CONFIG_GRPC_XDS_CLIENT_TLS_CERT", certificate.display())
        .env("CONFIG_GRPC_XDS_CLIENT_TLS_KEY", key.display())
        .env("CONFIG_GRPC_XDS_SERVER_TLS_CACERT", authority.display());
    let named = secure.clone().env("CONFIG_GRPC_XDS_SERVER_TLS_SAN", "plane.test");

    let ration = named.start();
    ration.wait_for_log("UnknownIssuer");
    new.install(ours.path(), &["ration"]);
    plane.accept().0.install("1", &[shop("user", 1)]);

    secure.start().wait_for_log("not valid for name");
    let anonymous = named.env("CONFIG_GRPC_XDS_CLIENT_TLS_CERT", "").env("CONFIG_GRPC_XDS_CLIENT_TLS_KEY", "");
    anonymous.start().wait_for_log("no stream from the xDS server");
}

#[test]
fn settings_that_could_never_work_stop_start_up() {
    let (folder, address) = (TempDir::new().unwrap(), free_address());
    let absent = folder.path().join("absent.crt").display().to_string();
    for (name, value, reason) in [
        ("CONFIG_GRPC_XDS_SERVER_URL", "no such:thing", "host:port"),
        ("CONFIG_GRPC_XDS_CLIENT_ADDITIONAL_HEADERS", "a:b,hush", "item 2"),
        ("CONFIG_GRPC_XDS_CLIENT_TLS_KEY", &absent, "or neither"),
        ("CONFIG_GRPC_XDS_SERVER_TLS_CACERT", &absent, "absent.crt"),
    ] {
        let log = forced(address).env("CONFIG_GRPC_XDS_SERVER_USE_TLS", true).env(name, value).assert_refused(reason);
        assert!(!log.contains("hush"), "{log}");
    }
}
