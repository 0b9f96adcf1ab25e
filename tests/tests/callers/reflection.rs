//! Other people's clients call both APIs, knowing them only through reflection.

use std::process::Command;

use ration_tests::{clear_of_the_hour, per_user, program};
use serde_json::{Value, json};

const ENVOY: &str = "envoy.service.ratelimit.v3.RateLimitService";
const OURS: &str = "ration.v1.Limiter";

/// `client` makes a command that prints the answer as JSON, from an address, a method and a JSON request.
fn calls_every_method(client: impl Fn(&str, &str, &str) -> Command) {
    let ration = per_user(10).start();
    clear_of_the_hour();
    let call = |service: &str, method: &str, request: Value| -> Value {
        let (address, method) = (ration.grpc.to_string(), format!("{service}/{method}"));
        let output = client(&address, &method, &request.to_string()).output().unwrap();
        assert!(output.status.success(), "{method}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let hit = json!({"domain": "shop", "descriptors": [{"entries": [{"key": "user", "value": "al"}]}]});

    let answer = call(ENVOY, "ShouldRateLimit", hit.clone());
    assert!(answer["overallCode"] == "OK" && answer["statuses"][0]["limitRemaining"] == 9, "{answer}");
    for (method, remaining) in [("Check", 8), ("Peek", 8), ("Report", 7), ("Refund", 8)] {
        let answer = call(OURS, method, hit.clone());
        assert!(
            answer["verdict"] == "ALLOWED" && answer["statuses"][0]["remaining"] == remaining,
            "{method}: {answer}"
        );
    }
    let reservation = call(OURS, "Reserve", hit.clone())["reservation"].take();
    assert_eq!(call(OURS, "Settle", json!({"reservation": reservation, "cost": 7}))["settlement"], "SETTLED");
    let batch = call(OURS, "CheckMany", json!({"checks": [hit, hit]}));
    assert_eq!([0, 1].map(|index| &batch["results"][index]["decision"]["verdict"]), ["ALLOWED", "DENIED"]);
    assert_eq!(call(ENVOY, "ShouldRateLimit", hit)["overallCode"], "OVER_LIMIT");
}

#[test]
#[ignore = "needs grpcurl: run `.ci/long reflection`"]
fn grpcurl_calls_both_apis() {
    calls_every_method(|address, method, request| {
        let mut grpcurl = Command::new(program("grpcurl"));
        grpcurl.args(["-plaintext", "-max-time", "30", "-d", request, address, method]);
        grpcurl
    });
}

#[test]
#[ignore = "needs Python's grpcio: run `.ci/long reflection`"]
fn python_calls_both_apis() {
    calls_every_method(|address, method, request| {
        let mut python = Command::new(program("python3"));
        python.args(["-c", include_str!("reflection.py"), address, method, request]);
        python
    });
}
