use std::process::Command;

use ration_proto::Entry;
use ration_tests::load::{Keys, Load};
use ration_tests::{Http, Process, Ration, assign_ports, eventually, ration_binary, request};
use ring::hmac;
use serde_json::{Value, json};

use crate::page::Page;
use crate::shop;

/// Stops a replica that logs JSON, and returns its records with this message.
fn records(ration: &mut Ration, message: &str) -> Vec<Value> {
    if ration.is_running() {
        ration.terminate();
    }
    let log = ration.log();
    let records = log.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
    records.filter(|record| record["@message"] == message).collect()
}

#[test]
fn json_has_the_references_field_names_and_no_denials_by_default() {
    let mut ration = shop().env("LOG_FORMAT", "JSON").start();
    ration.admitted("shop", "user=al", 12);
    let record = records(&mut ration, "configuration loaded").remove(0);
    assert_eq!((&record["level"], &record["domains"]), (&json!("info"), &json!(1)));
    assert!(record["@timestamp"].as_str().unwrap().ends_with('Z'));
    assert!(records(&mut ration, "denied").is_empty());
}

#[test]
fn denials_and_changes_are_logged_at_any_level_with_values_hashed_on_request() {
    let builder = shop().env("LOG_FORMAT", "json").env("LOG_LEVEL", "error").env("LOG_DENIALS", true);
    let mut ration = builder.env("LOG_HASH_KEY", "pepper").start();
    ration.admitted("shop", "user=alice", 11);
    ration.admitted("shop", "trial=alice", 3);
    let key = json!({"domain": "shop", "entries": [{"key": "user", "value": "alice"}]});
    assert_eq!(Http::post(ration.admin, "/v1/ResetCounters").json(&key).send().status, 200);

    let hash = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"pepper"), b"alice");
    let hash: String = hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    let facts = |record: &Value| json!(["descriptor", "rule", "limit", "reason", "shadow"].map(|name| &record[name]));
    let expected = [
        json!([format!("user={hash}"), "shop.user", 10, "limit", false]),
        json!([format!("trial={hash}"), "shop.trial", 2, "limit", true]),
    ];
    assert_eq!(records(&mut ration, "denied").iter().map(facts).collect::<Vec<_>>(), expected);
    assert_eq!(records(&mut ration, "admin change")[0]["subject"], format!("shop:user={hash}"));
    assert!(!ration.log().contains("alice") && !ration.log().contains("pepper"));
}

#[test]
fn denials_past_the_rate_are_counted_instead() {
    let mut ration = shop().env("LOG_FORMAT", "json").env("LOG_DENIALS", true).env("LOG_DENIALS_PER_SECOND", 3).start();
    let tally = Load { calls: 510, keys: Keys::uniform(1), ..Load::new([ration.grpc], "shop", &["user={}"]) }.run();
    let logged = records(&mut ration, "denied").len() as u64;
    let notes = records(&mut ration, "denials were not logged");
    assert_eq!(logged + notes.iter().map(|note| note["dropped"].as_u64().unwrap()).sum::<u64>(), 500);
    assert!((3..=3 * (tally.elapsed.as_secs() + 2)).contains(&logged), "{logged}");
}

#[test]
fn a_value_cannot_forge_a_line_a_field_or_an_entry() {
    let mut ration = shop().env("LOG_DENIALS", true).start();
    let mut denied = request("shop", &["user=al"]);
    denied.hits_addend = 11;
    denied.descriptors[0].entries[0] = Entry::new("user", "a\n\x1b[0mERROR\" b,role=admin");
    ration.decide(&denied);
    ration.terminate();
    let expected = r#" WARN denied domain="shop" descriptor="user=a%0A%1B[0mERROR\" b%2Crole%3Dadmin" reason="limit" "#;
    assert!(ration.log().contains(expected));
}

#[test]
fn a_log_that_nobody_reads_costs_no_decision() {
    let folder = tempfile::tempdir().unwrap();
    let (config, pipe) = (folder.path().join("limits.yaml"), folder.path().join("pipe"));
    let rule = format!("{{key: user, rate_limit: {{name: {}, unit: hour, requests_per_unit: 0}}}}", "n".repeat(4000));
    std::fs::write(&config, format!("domain: shop\ndescriptors: [{rule}]")).unwrap();
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    // Opened for reading too, the pipe has a reader that never reads.
    let mut command = Process::command("/bin/sh", None);
    command.args(["-c", r#"exec "$0" --config "$1" --log-denials 2<>"$2""#]).args([ration_binary(), config, pipe]);
    command.env("LOG_DENIALS_PER_SECOND", "1000000").env("DRAIN_DELAY", "0s");
    let [http, grpc, debug, _] = assign_ports(&mut command);
    let mut ration = Process::spawn("ration", command);
    ration.wait_until_ready(|| Http::get(http, "/healthcheck").try_send().is_ok());

    assert_eq!(Load { calls: 3000, ..Load::new([grpc], "shop", &["user={}"]) }.run().denied(), 3000);
    eventually("lines are dropped", || Page::at(debug, "/metrics").get("ration_log_lines_dropped_total") > Some(0.0));
    assert!(ration.terminate().success());
}
