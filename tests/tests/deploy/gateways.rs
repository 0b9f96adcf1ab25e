//! The examples for Istio and Contour. Their control planes do not run, so the tests put Envoy's config together.

use ration_tests::{Envoy, Upstream, free_address};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::install::trial;
use crate::json::{items, named, text};
use crate::pod::Pod;
use crate::shell::read;

/// `host` is a virtual host's routes and limits. Its routes lead to the cluster `app`.
fn gateway(filter: &Value, mut host: Value, fleet: &[Pod], app: &Upstream) -> Envoy {
    const TYPES: &str = "type.googleapis.com/envoy.extensions.filters";
    (host["name"], host["domains"]) = (json!("app"), json!(["*"]));
    let router = json!({"name": "router", "typed_config": {"@type": format!("{TYPES}.http.router.v3.Router")}});
    let manager = json!({"name": "http", "typed_config": {
        "@type": format!("{TYPES}.network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": "gateway",
        "use_remote_address": true,
        "route_config": {"virtual_hosts": [host]},
        "http_filters": [filter, router],
    }});
    let address = free_address();
    let replicas = Envoy::grpc_cluster(cluster_of(filter), fleet.iter().map(|pod| pod.port(8081)));
    let config = json!({"static_resources": {
        "listeners": [{"address": Envoy::socket(address), "filter_chains": [{"filters": [manager]}]}],
        "clusters": [Envoy::cluster("app", [app.address]), replicas],
    }});
    Envoy::start(address, &config.to_string())
}

fn cluster_of(filter: &Value) -> &str {
    text(&filter["typed_config"]["rate_limit_service"]["grpc_service"]["envoy_grpc"]["cluster_name"])
}

fn grpc_port(cluster: &Cluster) -> Value {
    named(&cluster.get("service/ration")["spec"]["ports"], "grpc")["port"].clone()
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn istios_patches_limit_each_address() {
    let cluster = Cluster::start("istio-system");
    cluster.install("--values deploy/gateways/istio/values.yaml");
    let patches = cluster.parse("deploy/gateways/istio/filter.yaml")["spec"]["configPatches"].take();
    let (filter, mut host) = (&patches[0]["patch"]["value"], patches[1]["patch"]["value"].clone());
    assert_eq!(cluster_of(filter), format!("outbound|{}||ration.istio-system.svc.cluster.local", grpc_port(&cluster)));

    host["routes"] = json!([{"match": {"prefix": "/"}, "route": {"cluster": "app"}}]);
    let ((_redis, fleet), app) = (trial(&cluster), Upstream::start());
    assert_eq!(gateway(filter, host, &fleet, &app).get("/").admitted(110), 100);
}

/// Envoy's `rate_limits` for an HTTPProxy's virtual host or route.
fn contour_limits(owner: &Value) -> Vec<Value> {
    let action = |entry: &Value| match &entry["genericKey"]["value"] {
        Value::Null => json!({"remote_address": entry["remoteAddress"].as_object().unwrap()}),
        value => json!({"generic_key": {"descriptor_value": value}}),
    };
    let limit =
        |descriptor: &Value| json!({"actions": Vec::from_iter(items(&descriptor["entries"]).iter().map(action))});
    items(&owner["rateLimitPolicy"]["global"]["descriptors"]).iter().map(limit).collect()
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn contours_descriptors_meet_their_rules() {
    let cluster = Cluster::start("projectcontour");
    cluster.install("--values deploy/gateways/contour/values.yaml");
    let extension = cluster.parse("deploy/gateways/contour/extension.yaml");
    assert_eq!(extension["spec"]["services"], json!([{"name": "ration", "port": grpc_port(&cluster)}]));

    let settings = read("deploy/gateways/contour/contour.yaml");
    let filter = json!({"name": "ratelimit", "typed_config": {
        "@type": "type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit",
        "domain": settings.lines().find_map(|line| line.strip_prefix("  domain: ")).unwrap(),
        "timeout": extension["spec"]["timeoutPolicy"]["response"],
        "failure_mode_deny": true,
        "rate_limit_service": {"transport_api_version": "V3", "grpc_service": {"envoy_grpc": {"cluster_name": "ration"}}},
    }});
    let proxy = cluster.parse("deploy/gateways/contour/proxy.yaml")["spec"].take();
    let route = |route: &Value| {
        let prefix = route["conditions"][0]["prefix"].as_str().unwrap_or("/");
        json!({"match": {"prefix": prefix}, "route": {"cluster": "app", "rate_limits": contour_limits(route)}})
    };
    let longest_first: Vec<_> = items(&proxy["routes"]).iter().rev().map(route).collect();
    let host = json!({"routes": longest_first, "rate_limits": contour_limits(&proxy["virtualhost"])});

    let ((_redis, fleet), app) = (trial(&cluster), Upstream::start());
    let envoy = gateway(&filter, host, &fleet, &app);
    assert_eq!((envoy.get("/login").admitted(10), envoy.get("/").admitted(110)), (5, 95));
}
