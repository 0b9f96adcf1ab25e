//! The program under the name `ratelimit`, with no arguments and the environment that each project gives it.
//!
//! Only addresses and paths are changed, and Envoy's timeout, which a busy machine would not meet.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::Path;

use ration_proto::envoy::xds::{RateLimitDescriptor, RateLimitUnit};
use ration_tests::{
    Envoy, Http, Process, Redis, Upstream, assign_ports, clear_of_the_hour, eventually, eventually_eq, fixed_window,
    free_address, install_rsa_certificates, project_volume, ration_binary,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::plane::{Plane, config, limited};

const COMMON: &str = "RUNTIME_ROOT=/data RUNTIME_SUBDIRECTORY=ratelimit RUNTIME_WATCH_ROOT=false
    RUNTIME_IGNOREDOTFILES=true USE_STATSD=false REDIS_SOCKET_TYPE=tcp";

struct Pod {
    process: Process,
    grpc: SocketAddr,
    debug: SocketAddr,
}

impl Pod {
    /// Waits until the probe passes. `root` stands for `/` in the values of `variables`.
    fn start(root: &Path, variables: &str) -> Self {
        symlink(ration_binary(), root.join("ratelimit")).unwrap();
        let mut command = Process::command(root.join("ratelimit"), None);
        for (name, value) in
            COMMON.split_whitespace().chain(variables.split_whitespace()).flat_map(|pair| pair.split_once('='))
        {
            command.env(name, value.strip_prefix('/').map_or(value.into(), |path| root.join(path)));
        }
        let [http, grpc, debug, _] = assign_ports(&mut command);
        let mut process = Process::spawn("ratelimit", command);
        process.wait_until_ready(|| Http::get(http, "/healthcheck").try_send().is_ok_and(|reply| reply.body == "OK"));
        Self { process, grpc, debug }
    }

    fn wait_for_redis(&self) {
        let stats = || Http::get(self.debug, "/stats").send().json();
        eventually_eq(|| (stats()["store_up"].clone(), stats()["replicas"].clone()), (json!(true), json!(1)));
    }

    fn cluster(&self) -> Value {
        Envoy::grpc_cluster("ration", [self.grpc])
    }
}

fn mount_config(root: &Path, text: &str) {
    project_volume(&root.join("data/ratelimit/config"), &[("config.yaml", text)]);
}

fn start_envoy(upstream: &Upstream, cluster: &Value, domain: &str, actions: &Value) -> Envoy {
    let address = free_address();
    let config = Envoy::per_user_config(address, upstream, std::slice::from_ref(cluster));
    let changes = [
        ("domain: shop", &*format!("domain: {domain}")),
        ("[{request_headers: {header_name: x-user, descriptor_key: user}}]", &actions.to_string()),
    ];
    Envoy::start(address, &Envoy::edit(&config, &changes))
}

fn header_action(name: &str, key: &str) -> Value {
    json!({"request_headers": {"header_name": name, "descriptor_key": key}})
}

/// How many of eight requests get through.
fn admitted(envoy: &Envoy, user: &str) -> usize {
    envoy.get("/").header("x-user", user).admitted(8)
}

#[test]
fn under_istio_it_limits_and_follows_its_config_map() {
    clear_of_the_hour();
    let (root, redis, upstream) = (TempDir::new().unwrap(), Redis::start(), Upstream::start());
    mount_config(root.path(), &fixed_window("ratelimit", "PATH", 3, "hour"));
    let pod = Pod::start(root.path(), &format!("LOG_LEVEL=debug REDIS_URL={}", redis.address));
    pod.wait_for_redis();
    let envoy = start_envoy(&upstream, &pod.cluster(), "ratelimit", &json!([header_action(":path", "PATH")]));
    assert_eq!(admitted(&envoy, "al"), 3);

    mount_config(root.path(), &fixed_window("ratelimit", "PATH", 5, "hour"));
    eventually("the new limit is in force", || Http::get(pod.debug, "/rlconfig").send().body.contains("unit=5"));
    assert_eq!(admitted(&envoy, "al"), 2);
    assert_eq!(upstream.received().len(), 5);
}

#[test]
fn under_contour_it_starts_before_its_redis_and_limits() {
    clear_of_the_hour();
    let (root, address, upstream) = (TempDir::new().unwrap(), free_address(), Upstream::start());
    mount_config(root.path(), &fixed_window("contour", "remote_address", 3, "hour"));
    let pod = Pod::start(root.path(), &format!("LOG_LEVEL=debug REDIS_URL=localhost:{}", address.port()));
    let redis = Redis::builder().start_at(address);
    pod.wait_for_redis();
    let envoy = start_envoy(&upstream, &pod.cluster(), "contour", &json!([{"remote_address": {}}]));
    let visit = || envoy.get("/").header("x-forwarded-for", "192.0.2.7").send().status;
    assert_eq!([(); 5].map(|()| visit()), [200, 200, 200, 429, 429]);
    eventually_eq(|| redis.stored_total("contour:remote_address=192.0.2.7:f3600"), 3);
}

#[test]
fn under_envoy_gateway_it_limits_through_a_refused_update_and_a_dropped_stream() {
    const LISTENER: &str = "default/eg/http";
    const ROUTE: &str = "httproute/default/shop/rule/0/match/0/*";
    clear_of_the_hour();
    let (root, redis, upstream) = (TempDir::new().unwrap(), Redis::start(), Upstream::start());
    let (certs, xds, metrics) = (root.path().join("certs"), free_address(), free_address());
    fs::create_dir(&certs).and(fs::create_dir_all(root.path().join("etc/statsd-exporter"))).unwrap();
    install_rsa_certificates(&certs, "localhost");
    let variables = format!(
        "LOG_LEVEL=info REDIS_URL={} CONFIG_TYPE=GRPC_XDS_SOTW FORCE_START_WITHOUT_INITIAL_CONFIG=true
        CONFIG_GRPC_XDS_SERVER_URL=localhost:{} CONFIG_GRPC_XDS_NODE_ID=envoy-ratelimit
        CONFIG_GRPC_XDS_SERVER_USE_TLS=true CONFIG_GRPC_XDS_SERVER_TLS_CACERT=/certs/ca.crt
        CONFIG_GRPC_XDS_CLIENT_TLS_CERT=/certs/tls.crt CONFIG_GRPC_XDS_CLIENT_TLS_KEY=/certs/tls.key
        GRPC_SERVER_USE_TLS=true GRPC_SERVER_TLS_CERT=/certs/tls.crt GRPC_SERVER_TLS_KEY=/certs/tls.key
        GRPC_SERVER_TLS_CA_CERT=/certs/ca.crt
        USE_PROMETHEUS=true PROMETHEUS_ADDR={metrics} PROMETHEUS_MAPPER_YAML=/etc/statsd-exporter/conf.yaml",
        redis.address,
        xds.port()
    );
    let pod = Pod::start(root.path(), &variables);
    pod.wait_for_redis();

    let plane = Plane::start();
    let front = plane.behind_tls(xds, &certs);
    let (mut stream, first) = plane.accept();
    assert_eq!(first.node.unwrap().id, "envoy-ratelimit");
    let rules = |limit, unit| {
        let descriptors = vec![limited("rule-0-match-0", limit, unit)];
        let route = RateLimitDescriptor { key: ROUTE.into(), value: ROUTE.into(), descriptors, ..Default::default() };
        [config(LISTENER, vec![route]), config("default/shared", vec![limited("rule-0-path", 1, RateLimitUnit::Year)])]
    };
    stream.install("1", &rules(3, RateLimitUnit::Hour));

    let route = json!({"generic_key": {"descriptor_key": ROUTE, "descriptor_value": ROUTE}});
    let actions = json!([route, header_action("x-user", "rule-0-match-0")]);
    let envoy = start_envoy(&upstream, &with_tls(pod.cluster(), &certs, true), LISTENER, &actions);
    assert_eq!(admitted(&envoy, "al"), 3);
    let without_certificate = start_envoy(&upstream, &with_tls(pod.cluster(), &certs, false), LISTENER, &actions);
    assert_eq!(admitted(&without_certificate, "al"), 0);

    let refusal = stream.offer("2", &rules(7, RateLimitUnit::Unknown));
    assert_eq!(refusal.version_info, "1");
    assert!(refusal.error_detail.unwrap().message.starts_with("default/eg/http: this limit has no `unit`"));
    assert_eq!(admitted(&envoy, "bo"), 3);

    drop(front);
    pod.process.wait_for_log("trying again in 10.0s");
    assert_eq!(admitted(&envoy, "cy"), 3);
    let _front = plane.behind_tls(xds, &certs);
    let (mut stream, reopening) = plane.accept();
    assert_eq!((&*reopening.version_info, &*reopening.response_nonce, reopening.error_detail), ("1", "nonce 2", None));
    stream.install("3", &rules(5, RateLimitUnit::Hour));
    assert_eq!([admitted(&envoy, "al"), admitted(&envoy, "di")], [2, 5]);

    assert!(Http::get(pod.debug, "/rlconfig").send().body.contains("rule-0-match-0: unit=HOUR requests_per_unit=5"));
    assert!(Http::get(metrics, "/metrics").send().body.contains("ratelimit_service_rate_limit_over_limit{"));
}

/// It names no server, as Envoy Gateway's cluster does not.
fn with_tls(mut cluster: Value, certs: &Path, shows_certificate: bool) -> Value {
    let file = |name| json!({"filename": certs.join(name)});
    let identity =
        shows_certificate.then(|| json!({"certificate_chain": file("tls.crt"), "private_key": file("tls.key")}));
    cluster["transport_socket"] = json!({"name": "envoy.transport_sockets.tls", "typed_config": {
        "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext",
        "common_tls_context": {
            "tls_certificates": identity.as_slice(),
            "validation_context": {"trusted_ca": file("ca.crt")},
        },
    }});
    cluster
}
