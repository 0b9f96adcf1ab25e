//! A real Prometheus scrapes two replicas, and answers the dashboard's queries.

use std::io::Write;
use std::net::SocketAddr;
use std::process::{Command, Stdio};

use ration_tests::load::{Keys, Load};
use ration_tests::{Http, Process, Redis, eventually, eventually_eq, free_address, program};
use serde_json::{Value, json};

use crate::page::Page;
use crate::shop;

const DASHBOARD: &str = include_str!("../../../deploy/grafana/ration.json");
const ALERTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/prometheus/alerts.yaml");

/// The value of each series in the answer.
fn query(prometheus: SocketAddr, expression: &str) -> Vec<f64> {
    let encoded: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let reply = Http::get(prometheus, &format!("/api/v1/query?query={encoded}")).send().json();
    let series = reply["data"]["result"].as_array().unwrap_or_else(|| panic!("{expression} gives {reply}"));
    series.iter().map(|series| series["value"][1].as_str().unwrap().parse().unwrap()).collect()
}

/// With Grafana's variables filled in as it fills them for "All".
fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.filter_map(|panel| panel["targets"].as_array()).flatten();
    let fill = |text: &str| text.replace("$__rate_interval", "1m").replace("$job", ".*").replace("$domain", ".*");
    let variables = dashboard["templating"]["list"].as_array().unwrap().iter();
    let selectors =
        variables.filter_map(|variable| variable["query"].as_str()?.strip_prefix("label_values(")?.rsplit_once(','));
    targets
        .map(|target| target["expr"].as_str().unwrap())
        .chain(selectors.map(|(series, _)| series))
        .map(fill)
        .collect()
}

#[test]
#[ignore = "needs Prometheus; `.ci/long prometheus` runs it"]
fn prometheus_counts_what_the_load_generator_saw_and_fills_the_dashboard() {
    let redis = Redis::start();
    let fleet = shop().redis(&redis).env("USE_PROMETHEUS", true).start_fleet(2);
    let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [ALERTS],
        "scrape_configs": [{"job_name": "ration", "static_configs": [{"targets": [fleet[0].metrics, fleet[1].metrics]}]}],
    });
    std::fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
    let mut command = Process::command(program("prometheus"), None);
    command.current_dir(&folder).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    command.arg(format!("--web.listen-address={address}"));
    let mut prometheus = Process::spawn("prometheus", command);
    prometheus.wait_until_ready(|| Http::get(address, "/-/ready").try_send().is_ok_and(|reply| reply.status == 200));
    eventually_eq(|| query(address, "sum(up)"), vec![2.0]);

    let load = Load::new(fleet.iter().map(|ration| ration.grpc), "shop", &["user={}", "nothing=here"]);
    let shadow = Load::new(load.targets.clone(), "shop", &["trial={}"]);
    let run = |load| Load { calls: 4000, rate: Some(1000.0), keys: Keys::in_turn(100), ..load }.spawn();
    let [tally, shadow] = [run(load), run(shadow)].map(|running| running.join());
    fleet[0].hit("shop", "ip=a\"} 1\nforged{b\\");
    assert_eq!((tally.admitted(), tally.denied(), shadow.admitted()), (1000, 3000, 4000));

    for (series, expected) in [
        (r#"ratelimit_service_rate_limit_total_hits{key1="user"}"#, tally.calls.len() as u64),
        (r#"ratelimit_service_rate_limit_within_limit{key1="user"}"#, tally.admitted()),
        (r#"ratelimit_service_rate_limit_over_limit{key1="user"}"#, tally.denied()),
        (r#"ratelimit_service_rate_limit_total_hits{key1="trial"}"#, shadow.admitted()),
        (r#"ratelimit_service_rate_limit_shadow_mode{key1="trial"}"#, shadow.over_admitted(2)),
        (r#"ration_requests_total{result="allowed"}"#, tally.admitted() + shadow.admitted() + 1),
        (r#"ration_requests_total{result="denied"}"#, tally.denied()),
        ("ration_unmatched_descriptors_total", 4000),
        ("ratelimit_service_response_time_seconds_count", 8001),
    ] {
        eventually_eq(|| (series, query(address, &format!("sum({series})"))), (series, vec![expected as f64]));
    }
    let queries = dashboard_queries();
    assert!(queries.len() > 20);
    for expression in queries {
        eventually(&format!("{expression} has data"), || {
            query(address, &expression).iter().any(|value| value.is_finite())
        });
    }
    eventually_eq(|| query(address, r#"ALERTS{alertname="RationDenialsHigh",domain="shop"}"#), vec![1.0]);

    // The only complaint that promtool may have is of the reference's names.
    let mut lint = Command::new(program("promtool"));
    let mut lint = lint.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    lint.stdin.take().unwrap().write_all(Page::of(&fleet[0]).0.as_bytes()).unwrap();
    let complaints = String::from_utf8(lint.wait_with_output().unwrap().stderr).unwrap();
    assert!(complaints.lines().all(|line| line.starts_with("ratelimit_") && line.contains("_total")), "{complaints}");
}
