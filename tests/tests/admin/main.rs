//! The admin API, its commands and the console.

mod access;
mod commands;
mod console;
mod fleet;
mod seeing;

use ration_tests::{Http, Ration, RationBuilder, Reply, clear_of_the_hour, descriptor, run_ration};
use serde_json::{Value, json};

const SHOP: &str = "\
domain: shop
descriptors:
- key: user
  normalize: [lowercase]
  rate_limits:
  - {unit: hour, requests_per_unit: 3}
  - {unit: hour, requests_per_unit: 1, mode: attack}
- key: tenant
  rate_limit: {unit: hour, requests_per_unit: 100000}
- key: login
  rate_limit: {unit: hour, requests_per_unit: 1}
  penalty: {denials: 1, lockout: 2h}
- key: api_key
  rate_limits:
  - {name: burst, algorithm: token_bucket, unit: day, requests_per_unit: 1, burst: 2}
  - {algorithm: sliding_window, unit: hour, requests_per_unit: 50}
- key: address
  ipv4_prefix: 24
  rate_limit: {unit: hour, requests_per_unit: 60}
";

fn shop() -> RationBuilder {
    clear_of_the_hour();
    Ration::builder().config(SHOP)
}

/// A `Key` message, from entries written `key=value,key=value`.
fn key(domain: &str, entries: &str) -> Value {
    json!({"domain": domain, "entries": descriptor(entries).entries})
}

fn post(ration: &Ration, method: &str, request: Value) -> Http {
    Http::post(ration.admin, &format!("/v1/{method}")).json(&request)
}

#[track_caller]
fn succeeded(reply: Reply) -> Value {
    assert_eq!(reply.status, 200, "{}", reply.body);
    reply.json()
}

#[track_caller]
fn call(ration: &Ration, method: &str, request: Value) -> Value {
    succeeded(post(ration, method, request).send())
}

/// Runs a command against a replica. Gives its exit code and all that it printed.
fn try_command(ration: &Ration, words: &str) -> (i32, String) {
    let address = ration.admin.to_string();
    let output = run_ration(&words.split(' ').chain(["--admin", &address]).collect::<Vec<_>>());
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn command(ration: &Ration, words: &str) -> String {
    let (code, printed) = try_command(ration, words);
    assert_eq!(code, 0, "{printed}");
    printed
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
