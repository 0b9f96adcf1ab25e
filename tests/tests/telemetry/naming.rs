//! Where the page is served, and under which names.

use std::net::{TcpListener, TcpStream};

use ration_tests::{Http, Ration, free_address};
use tempfile::NamedTempFile;

use crate::page::{Page, assert_hits, assert_series};
use crate::shop;

const LAST_BUCKET: &str = r#"ratelimit_service_response_time_seconds_bucket{grpc_method="ShouldRateLimit",le="10"}"#;

fn with_mapping(mapping: &str) -> Ration {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, mapping).unwrap();
    let ration = shop().env("PROMETHEUS_MAPPER_YAML", file.path().display()).start();
    ration.hit("shop", "user=al");
    ration
}

#[test]
fn the_prometheus_port_opens_on_request_and_serves_only_metrics() {
    assert!(TcpStream::connect(shop().start().metrics).is_err());
    let address = free_address();
    let builder =
        shop().env("USE_PROMETHEUS", true).env("PROMETHEUS_PATH", "/m/{x}").env("EXTRA_TAGS", "zone:eu.1,domain:x");
    let ration = builder.env("PROMETHEUS_ADDR", format!(":{}", address.port())).start();
    ration.hit("shop", "user=al");
    let series = r#"ratelimit_service_rate_limit_total_hits{domain="shop",key1="user",zone="eu.1"}"#;
    assert_eq!(Page::at(address, "/m/{x}").get(series), Some(1.0));
    assert_eq!(Http::get(address, "/rlconfig").send().status, 404);
}

#[test]
fn a_busy_prometheus_port_is_logged_and_limiting_goes_on() {
    let address = free_address();
    let _busy = TcpListener::bind(address).unwrap();
    let ration = shop().env("USE_PROMETHEUS", true).env("PROMETHEUS_ADDR", address).start();
    ration.wait_for_log("cannot listen for Prometheus");
    assert_eq!(ration.admitted("shop", "user=al", 11), 10);
}

#[test]
fn disabling_stats_wins() {
    let ration = shop().env("USE_PROMETHEUS", true).env("DISABLE_STATS", true).start();
    assert_eq!(Http::get(ration.debug, "/metrics").send().status, 404);
    assert!(TcpStream::connect(ration.metrics).is_err());
}

#[test]
fn response_times_can_be_in_milliseconds() {
    let ration = shop().env("PROMETHEUS_RESPONSE_TIME_AS_MILLISECONDS", true).start();
    ration.hit("shop", "user=al");
    assert_series(&ration, &LAST_BUCKET.replace("10", "10000"), 1);
}

#[test]
fn names_that_differ_only_in_letter_case_stay_apart() {
    let ration = shop().start();
    ration.admitted("Shop", "user=al", 1);
    ration.admitted("SHOP", "user=al", 2);
    assert_series(&ration, "ratelimit_service_rate_limit_Shop_domain_not_found", 1);
    assert_series(&ration, "ratelimit_service_rate_limit_SHOP_domain_not_found", 2);
}

#[test]
fn a_mapping_renames_and_drops() {
    let ration = with_mapping(
        r#"
mappings:
- {match: '^ratelimit\.service\.rate_limit\.(\w+)\.(.*)\.(\w+)_limit$', match_type: regex, name: $3_hits, labels: {rule: $1/$2}}
- {match: ratelimit.service.rate_limit.*.*.near_limit, action: drop}
- {match: ratelimit_server.*.response_time, match_metric_type: counter, name: wrong}
- match: "ratelimit_server.*.response_time"
  name: "ratelimit_service_response_time_seconds"
  timer_type: histogram
  labels: {grpc_method: "$1"}
"#,
    );
    assert_series(&ration, r#"within_hits{rule="shop/user"}"#, 1);
    assert_series(&ration, "ratelimit_service_rate_limit_shop_user_total_hits", 1);
    assert_series(&ration, r#"ration_requests_total{domain="shop",result="allowed"}"#, 1);
    assert_series(&ration, LAST_BUCKET, 1);
    let page = Page::of(&ration).0;
    assert!(!page.contains("near_") && !page.contains("wrong") && !page.contains(r#"le="10000""#), "{page}");
    assert!(!ration.log().contains("MAPPER"));
}

#[test]
fn a_missing_empty_or_bad_mapping_leaves_the_built_in_names() {
    let missing = shop().env("PROMETHEUS_MAPPER_YAML", "/no/such/conf.yaml").start();
    missing.hit("shop", "user=al");
    let bad = with_mapping("mappings: [{match: '(', match_type: regex, name: x}]");
    bad.wait_for_log("so metrics have their built-in names: regex parse error");
    for ration in [missing, with_mapping(""), bad] {
        assert_hits(&ration, r#"key1="user""#, [1, 1, 0, 0]);
    }
}
