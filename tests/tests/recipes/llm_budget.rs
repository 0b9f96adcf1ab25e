use std::convert::Infallible;
use std::future::pending;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::routing::post;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use ration_tests::{Reply, Upstream, clear_of_the_hour, eventually, eventually_eq};
use serde_json::json;

use crate::site::{Site, assert_wait, number, read_until, until_limited};
use crate::token::{rejected, user};

const PER_MINUTE: u32 = 10_000;
/// What a call costs when its usage is never seen.
const FALLBACK: u32 = 4000;
/// The most that the other replica can hold on lease, which reads as spent.
const LEASE: u32 = 3;

/// A model that costs what the path says.
fn start() -> Site {
    const EVENTS: [(&str, &str); 1] = [("content-type", "text/event-stream; charset=utf-8")];
    const WORD: &str = "data: {\"text\": \"hello\", \"usage\": null}\n\n";
    let usage = |tokens: u32| json!({"usage": {"total_tokens": tokens}});
    let endless = || stream::iter([Ok::<_, Infallible>(WORD)]).chain(stream::pending());
    let model = Router::new()
        .route("/whole/{tokens}", post(async move |Path(tokens)| axum::Json(usage(tokens))))
        .route(
            "/stream/{tokens}",
            post(async move |Path(tokens)| (EVENTS, format!("{WORD}data: {}\n\ndata: [DONE]\n\n", usage(tokens)))),
        )
        .route("/unstated", post(async || (EVENTS, WORD)))
        .route("/endless", post(async move || (EVENTS, Body::from_stream(endless()))))
        .route("/thinking", post(pending::<()>))
        .route("/broken", post(async || (StatusCode::BAD_GATEWAY, axum::Json(json!({"error": "down"})))));
    clear_of_the_hour();
    Site::start("llm-budget", Upstream::serve(model))
}

fn ask(site: &Site, name: &str, path: &str) -> Reply {
    site.envoy.post(path).header("authorization", user(name)).header("accept-encoding", "gzip").send()
}

/// The charge is sent after the reply.
#[track_caller]
fn await_spent(site: &Site, name: &str, tokens: u32) {
    let (expected, left) =
        (PER_MINUTE.saturating_sub(tokens), || site.left("llm", &format!("budget=tokens,user={name}")));
    eventually_eq(|| left().map(|left| if left.abs_diff(expected) <= LEASE { expected } else { left }), [expected; 2]);
}

#[test]
fn a_call_pays_what_the_model_states_and_an_error_pays_nothing() {
    let site = start();
    assert_eq!(ask(&site, "al", "/broken").status, 502);
    for (path, spent) in [("/whole/1200", 1200), ("/stream/300", 1500), ("/unstated", 1500 + FALLBACK)] {
        assert_eq!(ask(&site, "al", path).status, 200);
        await_spent(&site, "al", spent);
    }
    await_spent(&site, "bo", 0);
    assert!(site.app.received().iter().all(|request| !request.headers.contains_key("accept-encoding")));
}

#[test]
fn a_call_that_costs_more_than_is_left_exhausts_the_minute_or_the_month() {
    let site = start();
    for (path, spent) in [("/stream/9900", 9900), ("/stream/500", 10_400)] {
        assert_eq!(ask(&site, "al", path).status, 200);
        await_spent(&site, "al", spent);
    }
    assert_eq!(ask(&site, "bo", "/whole/1234567").status, 200);
    await_spent(&site, "bo", 1_234_567);
    for _ in &site.fleet {
        let denial = ask(&site, "al", "/whole/1");
        assert_eq!(denial.json()["limit"], "tokens_per_minute");
        assert_wait(&denial, 60);
    }

    let month = |name: &str| {
        let is_month = |counter: &str| counter.contains(&format!("user={name}:c"));
        site.redis.stored_totals().into_iter().find_map(|(counter, total)| is_month(&counter).then_some(total))
    };
    assert!(month("al") >= Some(10_400) && month("bo") >= Some(1_234_567), "{:?}", site.redis.stored_totals());
    site.forget("tokens:user=bo:s60");
    eventually("the month alone denies", || ask(&site, "bo", "/whole/1").json()["limit"] == "tokens_per_month");
    assert!(number(&ask(&site, "bo", "/whole/1"), "retry-after") <= 31 * 86_400);
    assert_eq!(site.app.received().len(), 3);
}

#[test]
fn a_client_that_leaves_early_still_pays() {
    let site = start();
    let open = |path| site.send_directly(&format!("POST {path} HTTP/1.1\r\nauthorization: {}", user("al")), "");
    read_until(&mut open("/endless"), "hello");
    await_spent(&site, "al", FALLBACK);

    let before_any_reply = open("/thinking");
    eventually_eq(|| site.app.received().len(), 2);
    drop(before_any_reply);
    await_spent(&site, "al", 2 * FALLBACK);
}

#[test]
fn calls_are_bounded_before_they_are_charged_and_need_a_verified_user() {
    let site = start();
    for token in rejected() {
        let status = site.envoy.post("/whole/1").header("authorization", &token).header("x-user", "al").send().status;
        assert!([401, 403].contains(&status), "{status} for {token}");
    }
    assert_eq!((site.envoy.post("/whole/1").send().status, site.app.received().len()), (401, 0));
    let (admitted, denial) = until_limited(|_| site.envoy.post("/whole/0").header("authorization", user("al")));
    assert_eq!((admitted, &denial.json()["limit"]), (20, &json!("calls_per_minute")));
}
