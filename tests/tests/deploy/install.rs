//! The chart and the plain manifests, accepted by an API server and then run.

use std::time::{Duration, Instant};

use ration_tests::load::{Keys, Load};
use ration_tests::{
    Authority, Grpc, Http, Redis, Signal, Verdict, eventually, eventually_eq, fixed_window, free_port, request,
};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::json::{items, named, text};
use crate::pod::Pod;
use crate::shell::{EVERYTHING, read};

/// The trial Redis and two replicas that have found each other.
pub fn trial(cluster: &Cluster) -> (Pod, [Pod; 2]) {
    let redis = Pod::start(cluster, "ration-redis", &[]);
    let service = format!("ration-redis:{}", cluster.get("service/ration-redis")["spec"]["ports"][0]["port"]);
    let fleet = [(); 2].map(|()| Pod::start(cluster, "ration", &[(&service, redis.port(6379))]));
    for pod in &fleet {
        eventually("the replicas meet in Redis", || pod.stats()["store_up"] == true && pod.stats()["replicas"] == 2);
    }
    (redis, fleet)
}

/// Whether a new hit is admitted.
fn admits(pod: &Pod, domain: &str, descriptor: &str) -> bool {
    Grpc::connect(pod.port(8081)).try_decide(&request(domain, &[descriptor])).unwrap().allowed()
}

/// The ports that the NetworkPolicy opens to anyone, and those of the headless Service.
fn open_ports(cluster: &Cluster) -> [Vec<u64>; 2] {
    let numbers = |spec: &Value| items(&spec["ports"]).iter().map(|port| port["port"].as_u64().unwrap()).collect();
    let policy = cluster.get("networkpolicy/ration");
    let rules = items(&policy["spec"]["ingress"]);
    assert!(rules.iter().all(|rule| !items(&rule["from"]).is_empty()), "{policy} lets everyone in");
    [rules.iter().flat_map::<Vec<_>, _>(numbers).collect(), numbers(&cluster.get("service/ration-headless")["spec"])]
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn the_plain_manifests_give_a_fleet_that_shares_a_limit() {
    let cluster = Cluster::start("limits");
    cluster.shell.run("kubectl apply --warnings-as-errors --filename deploy/kubernetes/ration.yaml");
    for deployment in ["ration", "ration-redis"] {
        let mut lax = cluster.pod_of(deployment);
        lax["spec"]["containers"][0]["securityContext"]["capabilities"].take();
        assert!(cluster.create(&lax).unwrap_err().contains("violates PodSecurity \"restricted"));
    }

    let (_redis, fleet) = trial(&cluster);
    assert_eq!((0..10).filter(|call| admits(&fleet[call % 2], "quickstart", "user=al")).count(), 3);

    for (object, selector, expected) in [
        ("service/ration", "/spec/selector", vec!["ration-"; 2]),
        ("service/ration-headless", "/spec/selector", vec!["ration-"; 2]),
        ("poddisruptionbudget/ration", "/spec/selector/matchLabels", vec!["ration-"; 2]),
        ("networkpolicy/ration", "/spec/podSelector/matchLabels", vec!["ration-"; 2]),
        ("service/ration-redis", "/spec/selector", vec!["ration-redis-"]),
        ("networkpolicy/ration-redis", "/spec/podSelector/matchLabels", vec!["ration-redis-"]),
        ("networkpolicy/ration-redis", "/spec/ingress/0/from/0/podSelector/matchLabels", vec!["ration-"; 2]),
    ] {
        assert_eq!(cluster.select(cluster.get(object).pointer(selector).unwrap()), expected, "{object}");
    }
    assert_eq!(open_ports(&cluster), [[8081, 8080, 6070]; 2]);
    assert_eq!(fleet[0].spec["enableServiceLinks"], false);
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn a_bare_install_takes_new_rules_without_a_restart() {
    let cluster = Cluster::start("limits");
    assert!(cluster.install("").contains("nothing is limited"));
    let pod = Pod::start(&cluster, "ration", &[]);
    let template = cluster.pod_of("ration");
    assert!(admits(&pod, "shop", "user=al"));

    for (limit, admitted) in [(0, false), (1_000_000, true)] {
        let as_saved_on_windows =
            format!("\u{feff}{}", fixed_window("shop", "user", limit, "hour").replace('\n', "\r\n"));
        cluster.install(&format!("--set-file rules.shop={}", cluster.shell.write("shop.yaml", &as_saved_on_windows)));
        assert_eq!(cluster.pod_of("ration"), template);
        pod.sync(&cluster);
        eventually_eq(|| admits(&pod, "shop", "user=al"), admitted);
    }
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn neither_an_outage_nor_a_drain_gets_a_pod_killed() {
    let cluster = Cluster::start("limits");
    cluster.install("--set redis.bundled.enabled=true");
    let (mut redis, [mut pod, _other]) = trial(&cluster);
    redis.process.kill();
    eventually_eq(|| pod.stats()["store_up"].clone(), json!(false));
    assert!(pod.passes("livenessProbe") && pod.passes("readinessProbe"));

    cluster.install("--set redis.bundled.enabled=true --set env.REDIS_HEALTH_CHECK_ACTIVE_CONNECTION=true");
    let (mut redis, [strict, _other]) = trial(&cluster);
    redis.process.kill();
    eventually("the pod that needs Redis is not ready", || !strict.passes("readinessProbe"));
    assert!(strict.passes("startupProbe") && strict.passes("livenessProbe"));

    let stopped = Instant::now();
    pod.process.signal(Signal::Terminate);
    eventually("the draining pod is not ready", || !pod.passes("readinessProbe"));
    assert!(pod.passes("livenessProbe") && admits(&pod, "shop", "user=al"));
    assert!(pod.process.wait_for_exit().success());
    assert!(stopped.elapsed() < Duration::from_secs(pod.spec["terminationGracePeriodSeconds"].as_u64().unwrap()));
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn with_everything_on_each_secret_reaches_its_setting() {
    let cluster = Cluster::start("limits");
    let folder = tempfile::TempDir::new().unwrap();
    let [certificate, key, authority] =
        Authority::new("keys").install(folder.path(), &["127.0.0.1"]).map(|path| path.display().to_string());
    let (port, token, reader) = (free_port().to_string(), "a".repeat(32), "b".repeat(32));
    let _redis = Redis::builder()
        .args(["--requirepass", "sesame", "--tls-port", &port, "--tls-cert-file", &certificate])
        .args(["--tls-key-file", &key, "--tls-ca-cert-file", &authority])
        .start();
    cluster.shell.run(&format!(
        "kubectl create secret generic keys --from-file {} --from-file tokens={}
         --from-literal url=127.0.0.1:{port} --from-literal password=sesame --from-literal token={token}",
        folder.path().display(),
        cluster.shell.write("tokens", &format!("grafana read {reader}\n")),
    ));
    cluster.define("monitoring.coreos.com", "ServiceMonitor");
    cluster.define("monitoring.coreos.com", "PrometheusRule");
    cluster.install(EVERYTHING);

    let pod = Pod::start(&cluster, "ration", &[]);
    eventually_eq(|| pod.stats()["store_up"].clone(), json!(true));
    let list_modes = |token: &str| {
        let call = Http::post(pod.port(6071), "/v1/ListModes").json(&json!({}));
        call.header("authorization", format!("Bearer {token}")).send().status
    };
    assert_eq!([&token, &reader, "guess"].map(list_modes), [200, 200, 401]);
    let curl = format!("curl --silent --http2 --cacert {authority} https://{}/", pod.port(8081));
    assert!(cluster.shell.try_run(&curl, "").is_err());
    cluster.shell.run(&format!("{curl} --cert {certificate} --key {key}"));
    assert_eq!(open_ports(&cluster), [vec![8081, 6071], vec![8081, 6070, 6071]]);
    assert_eq!(cluster.get("hpa/ration")["spec"]["maxReplicas"], 4);
    assert_eq!(named(&pod.container()["env"], "EXPECTED_REPLICAS")["value"], "4");

    let (monitor, service) = (cluster.get("servicemonitor/ration"), cluster.get("service/ration-headless"));
    assert_eq!(monitor["spec"]["selector"]["matchLabels"]["app.kubernetes.io/component"], "headless");
    let endpoint = &monitor["spec"]["endpoints"][0];
    let port = named(&service["spec"]["ports"], text(&endpoint["port"]))["port"].as_u64().unwrap() as u16;
    assert!(Http::get(pod.port(port), text(&endpoint["path"])).send().body.contains("ration_redis_up 1"));
    let rules = cluster.get("prometheusrule/ration")["spec"].to_string();
    assert_eq!(rules.matches("\"alert\":").count(), read("deploy/prometheus/alerts.yaml").matches("- alert:").count());
    assert_eq!(cluster.get("configmap/ration-dashboard")["data"]["ration.json"], read("deploy/grafana/ration.json"));
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn a_flood_of_new_keys_stays_within_the_memory_limit() {
    let cluster = Cluster::start("limits");
    let rules = cluster.shell.write("shop.yaml", &fixed_window("shop", "user", 5, "year"));
    cluster.install(&format!("--set-file rules.shop={rules}"));
    let pod = Pod::start(&cluster, "ration", &[]);
    drop(cluster);

    let descriptors: Vec<_> = (0..20).map(|number| format!("user={number}-{{}}")).collect();
    let descriptors: Vec<_> = descriptors.iter().map(String::as_str).collect();
    let load = Load::new([pod.port(8081)], "shop", &descriptors);
    let mut load = Load { calls: 10_000, keys: Keys::always_new(), ..load };
    let has_turned_over = (0..40).any(|_| {
        assert_eq!(load.run().failed(), 0);
        let stats = pod.stats();
        stats["evicted"].as_u64().unwrap() > stats["counters"].as_u64().unwrap() / 2
    });
    assert!(has_turned_over, "{}", pod.stats());

    let limit = text(&pod.container()["resources"]["limits"]["memory"]).strip_suffix("Mi").unwrap().parse().unwrap();
    let peak = pod.process.peak_bytes() >> 20;
    println!("peak of {peak} MiB under a limit of {limit} MiB: {}", pod.stats());
    assert!(peak < limit);
}
