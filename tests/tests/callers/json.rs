//! The same methods as JSON over HTTP.

use ration_tests::{Http, clear_of_the_hour, per_user};
use serde_json::{Value, json};

#[test]
fn every_method_has_a_path() {
    clear_of_the_hour();
    let ration = per_user(10).start();
    let post = |method: &str, body: Value| Http::post(ration.http, &format!("/v1/{method}")).json(&body).send();
    let descriptors = json!([{"entries": [{"key": "user", "value": "al"}]}]);
    let costing = |cost: Value| json!({"domain": "shop", "descriptors": descriptors, "cost": cost});
    for (method, cost, status, verdict, remaining) in [
        ("check", Value::Null, 200, "ALLOWED", 9),
        ("check", json!("10"), 429, "DENIED", 9),
        ("check", json!(u64::MAX), 429, "NEVER_FITS", 9),
        ("peek", json!(10), 200, "DENIED", 9),
        ("report", json!(10), 200, "DENIED", 0),
        ("refund", json!(9), 200, "ALLOWED", 8),
    ] {
        let reply = post(method, costing(cost));
        let answer = reply.json();
        assert!(reply.status == status && answer["verdict"] == verdict, "{method}: {reply:?}");
        assert_eq!(answer["statuses"][0]["remaining"], remaining, "{method}");
    }

    let reservation = post("reserve", costing(json!(8))).json()["reservation"].take();
    assert_eq!(post("reserve", costing(json!(1))).status, 429);
    let settled = post("settle", json!({"reservation": reservation, "cost": 0}));
    assert_eq!(settled.json(), json!({"settlement": "SETTLED"}));

    let batch = post("check-many", json!({"checks": [costing(json!(8)), {}]})).json();
    assert_eq!(batch["results"][0]["decision"]["verdict"], "ALLOWED");
    assert_eq!(batch["results"][1]["error"], "the domain is empty");

    for (body, cause) in [(json!({"domian": "shop"}), "domian"), (costing(json!(-1)), "valid"), (json!({}), "domain")] {
        let reply = post("check", body);
        assert!(reply.status == 400 && reply.body.contains(cause), "{reply:?}");
    }
    assert_eq!(Http::get(ration.http, "/v1/check").send().status, 405);
}
