//! What the end client is told.

use ration_proto::Entry;
use ration_proto::rls::RateLimitResponse;
use ration_tests::{Verdict, request};
use serde_json::{Value, json};

use crate::fleet::{assert_about, each, in_both_stores, reset, retry_after, sleep, unix_now};

fn headers(answer: &RateLimitResponse) -> Vec<String> {
    answer.response_headers_to_add.iter().map(|header| format!("{}: {}", header.key, header.value)).collect()
}

#[test]
fn every_style_of_header_describes_the_limit_that_binds() {
    let rules = r#"response:
  headers: [Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, RateLimit, RateLimit-Policy]
  body: slow down
descriptors:
- {key: site, rate_limit: {unit: hour, requests_per_unit: 100}}
- {key: user, rate_limit: {name: "a\"b\r\nc", unit: hour, unit_multiplier: 2, requests_per_unit: 1}}
- key: renamed
  rate_limit: {unit: hour, requests_per_unit: 1}
  response: {headers: [Retry-After, X-RateLimit-Reset], rename: {Retry-After: X-Wait}, reset: unix_time, body: ""}
- {key: quiet, rate_limit: {unit: hour, requests_per_unit: 1}, response: {headers: []}}"#;
    in_both_stores(rules, |fleet| {
        for allowed in [true, false] {
            let answer = fleet.decide(&request("d", &["user=al", "site=all"]));
            let wait = reset(&answer);
            let all = [
                format!("retry-after: {wait}"),
                "x-ratelimit-limit: 1".into(),
                "x-ratelimit-remaining: 0".into(),
                format!("x-ratelimit-reset: {wait}"),
                format!(r#"ratelimit: "a\"b__c";r=0;t={wait}"#),
                r#"ratelimit-policy: "a\"b__c";q=1;w=7200"#.into(),
                "content-type: text/plain; charset=utf-8".into(),
            ];
            assert_eq!((answer.allowed(), &headers(&answer)[..]), (allowed, if allowed { &all[1..6] } else { &all }));
            assert_eq!(answer.raw_body, if allowed { "" } else { "slow down" }.as_bytes());
        }
        let (now, denial) = (unix_now(), fleet.denial("renamed=a"));
        let turn = (now + 1).next_multiple_of(3600);
        assert_eq!(headers(&denial), [format!("x-wait: {}", reset(&denial)), format!("x-ratelimit-reset: {turn}")]);
        assert_about(now + reset(&denial), turn);
        assert!(denial.raw_body.is_empty() && headers(&fleet.hit("quiet=a")).is_empty());
        assert_eq!(fleet.spend("site=new", 101).header("retry-after"), None, "no wait would help");
    });
}

#[test]
fn a_body_escapes_values_for_its_content_type() {
    let rules = r#"descriptors:
- key: json
  rate_limit: &nothing {unit: hour, requests_per_unit: 0}
  response: {content_type: application/problem+json, body: '{"who": "{{entry.json}}", "wait": {{retry_after_seconds}}}'}
- {key: html, rate_limit: *nothing, response: {content_type: text/html, body: '<p title="{{entry.html}}">'}}
- {key: text, rate_limit: *nothing, response: {body: '{{entry.text}} in {{domain}}: {{limit}}'}}"#;
    in_both_stores(rules, |fleet| {
        let body = |key: &str| {
            let mut request = request("d", &["key=value"]);
            request.descriptors[0].entries =
                vec![Entry { value: b"<\"&'\\\n\xff{{limit}}"[..].into(), ..Entry::new(key, "") }];
            let denial = fleet.decide(&request);
            (denial.header("content-type").unwrap().to_owned(), String::from_utf8(denial.raw_body).unwrap())
        };
        let (content_type, json) = body("json");
        assert_eq!(content_type, "application/problem+json");
        assert_eq!(json.parse::<Value>().unwrap(), json!({"who": "<\"&'\\\n\u{fffd}{{limit}}", "wait": null}));
        assert_eq!(body("html").1, "<p title=\"&#60;&#34;&#38;&#39;\\\u{fffd}\u{fffd}{{limit}}\">");
        assert_eq!(body("text").1, "<\"&'\\\u{fffd}\u{fffd}{{limit}} in d: 0");
    });
}

#[test]
fn a_client_that_waits_as_told_is_admitted() {
    let rules = "response: {headers: [Retry-After]}
descriptors:
- {key: fixed, rate_limit: &fixed {unit: second, unit_multiplier: 2, requests_per_unit: 3}}
- {key: sliding, rate_limit: &sliding {algorithm: sliding_window, unit: second, unit_multiplier: 2, requests_per_unit: 3}}
- {key: greedy, rate_limit: &greedy {algorithm: token_bucket, unit: second, unit_multiplier: 3, requests_per_unit: 2}}
- {key: interval, rate_limit: {algorithm: token_bucket, refill: interval, unit: second, unit_multiplier: 2, requests_per_unit: 3}}
- {key: list, rate_limits: [*fixed, *sliding, *greedy]}
- {key: charged, rate_limit: {algorithm: token_bucket, unit: second, requests_per_unit: 1, burst: 2, charge_denied: true}}
- {key: locked, rate_limit: {unit: second, requests_per_unit: 2}, penalty: {denials: 2, lockout: 3s}}";
    let cases: [&[&str]; 8] = [
        &["fixed=a"],
        &["sliding=a"],
        &["greedy=a"],
        &["interval=a"],
        &["list=a"],
        &["charged=a"],
        &["locked=a"],
        &["fixed=b", "greedy=b", "sliding=b"],
    ];
    in_both_stores(rules, |fleet| {
        each(&cases.map(|descriptors| (descriptors[0], request("d", descriptors))), |request| {
            let mut answers = fleet.replicas.iter().cycle().map(|ration| ration.decide(request));
            // A replica does not know at once of denials that another has charged.
            let is_charged = request.descriptors[0].entries[0].key == "charged";
            for ignored in [0, 2].into_iter().take(if is_charged { 1 } else { 2 }) {
                let denial = answers.by_ref().take(200).filter(|answer| !answer.allowed()).nth(ignored).unwrap();
                sleep(retry_after(&denial));
                assert!(answers.next().unwrap().allowed(), "after {ignored} earlier denials and {denial:?}");
            }
        });
    });
}
