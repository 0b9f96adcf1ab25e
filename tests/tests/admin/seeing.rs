//! Counters, top keys, unmatched descriptors and the API's own description.

use std::path::Path;

use ration_proto::rls::RateLimitUnit;
use ration_tests::{Http, Redis, eventually_eq, overridden, request_of};
use serde_json::{Value, json};

use crate::{call, key, shop, succeeded};

fn fields(list: &Value, names: &[&str]) -> Value {
    let pick =
        |item: &Value| names.iter().map(|name| item.pointer(name).cloned().unwrap_or_default()).collect::<Value>();
    list.as_array().into_iter().flatten().map(pick).collect()
}

#[test]
fn counters_are_listed_with_keys_that_reset_them() {
    for redis in [None, Some(Redis::start())] {
        let ration = redis.iter().fold(shop(), |builder, redis| builder.redis(redis)).start();
        ration.admitted("shop", "address=192.0.2.7", 4);
        ration.admitted("shop", "user=a:b *", 3);
        ration.admitted("shop", "api_key=k", 2);
        ration.decide(&request_of("shop", [overridden("job=1", 9, RateLimitUnit::Day)]));

        let list = |request| call(&ration, "ListCounters", request);
        let listed = list(json!({"domain": "shop"}));
        let expected = json!([
            ["shop:address~192.0.2.0/24", "f3600", "4", 60],
            ["shop:user=a%3Ab%20*", "f3600", "3", 3],
            ["shop:api_key=k", "b86400", "2", 2],
            ["shop:api_key=k", "s3600", "2", 50],
            ["shop:job=1", "f86400", "1", null],
        ]);
        assert_eq!(fields(&listed["counters"], &["/name", "/window", "/used", "/limit"]), expected);
        let narrowed = list(json!({"domain": "shop", "prefix": "api_", "most": 1}));
        assert_eq!(fields(&narrowed["counters"], &["/window"]), json!([["b86400"]]));
        assert_eq!(narrowed["truncated"], true);

        for counter in listed["counters"].as_array().unwrap() {
            call(&ration, "ResetCounters", counter["key"].clone());
        }
        eventually_eq(|| list(json!({"domain": "shop"}))["counters"].clone(), Value::Null);
    }
}

#[test]
fn a_quiet_replica_shows_every_key_and_unmatched_descriptor_exactly() {
    let ration = shop().start();
    for (domain, descriptor, calls) in [
        ("shop", "user=al", 4),
        ("shop", "user=AL", 3),
        ("shop", "tenant=acme", 9),
        ("shop", "User=al", 2),
        ("shops", "user=al", 1),
    ] {
        ration.admitted(domain, descriptor, calls);
    }
    let top = call(&ration, "ListTopKeys", json!({}));
    let counted = ["/key/entries/0/value", "/count"];
    assert_eq!(fields(&top["consumers"], &counted), json!([["acme", "9"], ["al", "3"]]));
    assert_eq!(fields(&top["denied"], &["/count"]), json!([["4"]]));

    let unmatched = call(&ration, "ListUnmatched", json!({}));
    assert_eq!(
        fields(&unmatched["unmatched"], &["/sighting/count", "/explanation/cause", "/explanation/suggestion"]),
        json!([["1", "UNKNOWN_DOMAIN", key("shop", "user=al")], ["2", "LETTER_CASE", key("shop", "user=al")]])
    );
    let rules = fields(&call(&ration, "GetStatus", json!({}))["rules"], &["/path", "/allowed", "/denied"]);
    assert_eq!(rules, json!([["shop.tenant", "9", null], ["shop.user", "3", "4"]]));
}

#[test]
fn the_openapi_document_is_the_served_one_and_names_real_methods() {
    let ration = shop().start();
    let document = succeeded(Http::get(ration.admin, "/openapi.json").send());
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/admin.openapi.json");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, format!("{document:#}\n")).unwrap();
    }
    let saved: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert!(saved == document, "docs/admin.openapi.json is out of date: run this test with UPDATE_DOCS=1");

    for path in document["paths"].as_object().unwrap().keys() {
        let reply = Http::post(ration.admin, path).body(r#"{"unknown": 1}"#).send();
        assert_eq!((reply.status, reply.body.contains("unknown field")), (400, true), "{path}");
    }
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}
