//! `/json` and `/healthcheck`.

use ration_tests::{Http, Ration, Reply, clear_of_the_hour, in_both_stores, per_user};
use serde_json::{Value, json};

fn post(ration: &Ration, body: &Value) -> Reply {
    Http::post(ration.http, "/json").json(body).send()
}

fn hit() -> Value {
    json!({"domain": "shop", "descriptors": [{"entries": [{"key": "user", "value": "al"}]}]})
}

#[test]
fn json_answers_200_then_429_in_proto3_json() {
    in_both_stores(per_user(1), |ration| {
        for (status, code) in [(200, "OK"), (429, "OVER_LIMIT")] {
            let reply = post(ration, &hit());
            assert_eq!((reply.status, reply.header("content-type")), (status, Some("application/json")));
            let body = reply.json();
            let reset = body["statuses"][0]["durationUntilReset"].as_str().unwrap();
            assert!((1..=3600).contains(&reset.strip_suffix('s').unwrap().parse::<u32>().unwrap()), "{reset}");
            let limit = json!({"requestsPerUnit": 1, "unit": "HOUR"});
            let statuses = json!([{"code": code, "currentLimit": limit, "durationUntilReset": reset}]);
            assert_eq!(body, json!({"overallCode": code, "statuses": statuses}));
        }
    });
}

#[test]
fn json_takes_either_field_spelling_and_any_content_type() {
    clear_of_the_hour();
    let ration = per_user(10).start();
    for field in ["hitsAddend", "hits_addend"] {
        let mut body = hit();
        body[field] = 3.into();
        let as_curl_sends_it =
            Http::post(ration.http, "/json").header("content-type", "application/x-www-form-urlencoded");
        assert_eq!(as_curl_sends_it.body(body.to_string()).send().status, 200);
    }
    assert_eq!(ration.left("shop", "user=al"), 4);
}

#[test]
fn a_bad_body_gets_a_400_that_names_the_cause() {
    let ration = per_user(10).start();
    for (body, cause) in [
        (r#"{"domain": "shop", "descriptor": []}"#, "descriptor"),
        (r#"{"domain": "shop", "descriptors": [{"entries": [{"kee": "user"}]}]}"#, "kee"),
        (r#"{"descriptors": [{"entries": [{"key": "user"}]}]}"#, "domain"),
        (r#"{"domain": "shop""#, "line 1"),
    ] {
        let reply = Http::post(ration.http, "/json").body(body).send();
        assert!(reply.status == 400 && reply.body.contains(cause), "{body}: {reply:?}");
    }
}

#[test]
fn healthcheck_says_ok_and_other_paths_are_not_found() {
    let ration = per_user(1).start();
    let health = Http::get(ration.http, "/healthcheck").send();
    assert_eq!((health.status, &*health.body), (200, "OK"));
    assert_eq!(Http::get(ration.http, "/other").send().status, 404);
}
