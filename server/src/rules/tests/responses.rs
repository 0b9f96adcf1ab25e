use serde_json::{Value, json};

use super::*;

const DENIED: Facts = Facts {
    domain: "d",
    entries: &[],
    name: "",
    limit: 5,
    remaining: 0,
    window_seconds: 60,
    reset_seconds: 42,
    reset_unix: 1_800_000_042,
    retry_after_seconds: Some(12),
    denied: true,
};
const ALLOWED: Facts = Facts { remaining: 3, retry_after_seconds: None, denied: false, ..DENIED };

fn response(keys: &str) -> std::sync::Arc<Response> {
    domain_of(&format!("domain: d\nresponse: {{{keys}}}")).response.unwrap()
}

fn headers(response: &Response, facts: &Facts) -> Vec<String> {
    let mut headers = Vec::new();
    response.headers(facts, &mut headers);
    headers.iter().map(|(name, value)| format!("{name}: {value}")).collect()
}

fn body(response: &Response, facts: &Facts) -> String {
    String::from_utf8(response.body(facts).unwrap()).unwrap()
}

#[test]
fn retry_after_and_the_body_go_only_with_a_denial() {
    let r = response("headers: [retry-after, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset], body: Wait");
    assert_eq!(headers(&r, &ALLOWED), ["x-ratelimit-limit: 5", "x-ratelimit-remaining: 3", "x-ratelimit-reset: 42"]);
    assert_eq!(r.body(&ALLOWED), None);
    let denied = headers(&r, &DENIED);
    assert_eq!([&denied[0], &denied[4]], ["retry-after: 12", "content-type: text/plain; charset=utf-8"]);
    assert_eq!(body(&r, &DENIED), "Wait");
    assert_eq!(headers(&r, &Facts { retry_after_seconds: None, ..DENIED }), denied[1..]);
}

#[test]
fn ietf_fields_quote_the_name() {
    let r = response("headers: [RateLimit, RateLimit-Policy]");
    assert_eq!(headers(&r, &ALLOWED), [r#"ratelimit: "default";r=3;t=42"#, r#"ratelimit-policy: "default";q=5;w=60"#]);
    assert_eq!(headers(&r, &Facts { name: "a\"\\\r\né", ..DENIED })[0], r#"ratelimit: "a\"\\___";r=0;t=42"#);
}

#[test]
fn a_rule_overrides_its_domain_key_by_key() {
    let d = domain_of(
        "domain: d
response: {headers: [Retry-After, X-RateLimit-Reset], reset: unix_time, body: Slow down}
descriptors:
- {key: a, rate_limit: &l {unit: hour, requests_per_unit: 1}}
- {key: b, rate_limit: *l, response: {rename: {Retry-After: X-Wait}, body: ''}}
- {key: c, rate_limit: *l, response: {headers: [], content_type: text/html}}",
    );
    let [a, b, c] = ["a=1", "b=1", "c=1"].map(|text| rule(&d, text).response.as_deref().unwrap());
    assert_eq!(Some(a), d.response.as_deref());
    assert_eq!(headers(b, &DENIED), ["x-wait: 12", "x-ratelimit-reset: 1800000042"]);
    assert_eq!(b.body(&DENIED), None);
    assert_eq!((headers(c, &DENIED), body(c, &DENIED)), (vec!["content-type: text/html".into()], "Slow down".into()));
}

#[test]
fn callers_text_is_escaped_for_the_content_type() {
    let entries = [Entry::new("user", b"<a href=\"x\">\\\n\xff")];
    let facts = Facts { entries: &entries, ..DENIED };
    let r = response(
        r#"content_type: application/problem+json,
        body: '{"user":"{{entry.user}}{{entry.absent}}","wait":{"seconds":{{ retry_after_seconds }}}}'"#,
    );
    let parsed = |facts: &Facts| serde_json::from_str::<Value>(&body(&r, facts)).unwrap();
    assert_eq!(parsed(&facts), json!({"user": "<a href=\"x\">\\\n\u{fffd}", "wait": {"seconds": 12}}));
    assert_eq!(parsed(&Facts { retry_after_seconds: None, ..facts })["wait"], json!({"seconds": null}));

    let r = response("content_type: 'Text/HTML; charset=utf-8', body: '<p>{{entry.user}}</p>'");
    assert_eq!(body(&r, &facts), "<p>&#60;a href=&#34;x&#34;&#62;\\\u{fffd}\u{fffd}</p>");
}

#[test]
fn every_placeholder_has_its_value() {
    let r = response(
        "body: '{{domain}} {{name}} {{limit}} {{remaining}} {{window_seconds}} {{reset_seconds}} {{reset_unix}} {{entry.k}}'",
    );
    let facts = Facts { name: "login", entries: &[Entry::new("k", [b'x'; 9000])], ..DENIED };
    assert_eq!(body(&r, &facts), format!("d login 5 0 60 42 1800000042 {}", "x".repeat(256)));
}

#[test]
fn rules_that_inherit_a_body_share_it_unless_they_escape_it_differently() {
    let limit = "rate_limit: {unit: hour, requests_per_unit: 1}";
    let d = domain_of(&format!(
        "domain: d
response: {{body: '{{{{name}}}}'}}
descriptors:
- {{key: a, {limit}, response: {{reset: seconds}}}}
- {{key: b, {limit}, response: {{headers: [Retry-After]}}}}
- {{key: c, {limit}, response: {{content_type: text/html}}}}"
    ));
    let [a, b, c] = ["a=1", "b=1", "c=1"].map(|descriptor| rule(&d, descriptor).response.as_deref().unwrap());
    assert!(std::sync::Arc::ptr_eq(a.body.as_ref().unwrap(), b.body.as_ref().unwrap()));
    assert_eq!([a, c].map(|response| body(response, &Facts { name: "<", ..DENIED })), ["<", "&#60;"]);
}
