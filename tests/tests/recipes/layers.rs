use std::time::{SystemTime, UNIX_EPOCH};

use ration_tests::{Http, Reply, Upstream, clear_of_the_hour};
use serde_json::json;

use crate::site::{Site, assert_wait, client, number, spellings, until_limited};
use crate::token::{bearer, rejected, user};

fn start() -> Site {
    Site::start("layers", Upstream::start())
}

fn call(site: &Site, client: &str, path: &str, token: &str) -> Http {
    site.from(client, "GET", path).header("authorization", token)
}

#[track_caller]
fn assert_figures(reply: &Reply, limit: u64, remaining: u64) {
    assert_eq!((number(reply, "x-ratelimit-limit"), number(reply, "x-ratelimit-remaining")), (limit, remaining));
    assert!(number(reply, "x-ratelimit-reset") > 0);
}

/// Asserts that the limit of this name stops the requests at `limit`, and says so. Returns the denial.
#[track_caller]
fn assert_limit(name: &str, limit: u64, request: impl FnMut(usize) -> Http) -> Reply {
    let (admitted, denial) = until_limited(request);
    assert_eq!(admitted as u64, limit, "{name}: {denial:?}");
    assert_figures(&denial, limit, 0);
    assert_eq!(denial.header("content-type"), Some("application/json"));
    let wait = number(&denial, "retry-after");
    assert_eq!(denial.json(), json!({"error": "rate_limited", "limit": name, "retry_after_seconds": wait}));
    denial
}

#[test]
fn an_address_gets_sixty_in_general_five_on_auth_and_a_hundred_on_the_webhook() {
    let site = start();
    assert_wait(&assert_limit("address", 60, |n| call(&site, "203.0.113.1", "/", &user(&format!("u{n}")))), 60);
    assert_limit("webhook", 100, |_| site.from("203.0.113.1", "POST", "/webhook"));
    assert_limit("auth", 5, |n| site.from(&format!("{}, 203.0.113.2", client(n)), "POST", &format!("/auth/{n}")));
    for path in spellings("auth", "x").iter().map(String::as_str).chain(["/webhook/../auth/x"]) {
        assert_eq!(call(&site, "203.0.113.2", path, &user("al")).send().status, 429, "{path}");
    }
    assert_figures(&call(&site, "203.0.113.2", "/", &user("al")).send(), 60, 54);
    assert_eq!(site.app.received().len(), 166);
}

#[test]
fn a_user_has_a_limit_on_each_route_from_whatever_address() {
    let site = start();
    for (route, limit, seconds) in [("search", 30, 60), ("comments", 10, 60), ("messages", 20, 60), ("export", 5, 3600)]
    {
        let denial = assert_limit(route, limit, |n| call(&site, &client(n), &format!("/api/{route}"), &user("al")));
        assert_wait(&denial, seconds);
        for path in spellings("api", route) {
            assert_eq!(
                call(&site, &client(200), &path, &user("al")).header("x-user", "bo").send().status,
                429,
                "{path}"
            );
        }
        let other = call(&site, &client(200), &format!("/api/{route}"), &user("bo")).send();
        assert_figures(&other, limit, limit - 1);
        assert_eq!((other.status, other.header("retry-after")), (200, None));
        assert_eq!(other.header("content-type"), Some("text/plain; charset=utf-8"));
    }
    assert_limit("user", 120, |n| call(&site, &client(n), &format!("/page/{n}"), &user("al")));
}

#[test]
fn only_the_pro_plan_passes_ten_reports_in_a_calendar_day() {
    clear_of_the_hour();
    let site = start();
    let report = |claims: &serde_json::Value| call(&site, &client(1), "/api/reports", &bearer(claims.clone()));
    for claims in [json!({"sub": "al", "plan": "free"}), json!({"sub": "bo"}), json!({"sub": "cy", "plan": 1})] {
        let denial = assert_limit("free_plan", 10, |_| report(&claims).header("x-plan", "pro"));
        let opens = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + number(&denial, "retry-after");
        assert!([22, 23].contains(&((opens + 2) % 86_400 / 3600)) && (opens + 2) % 3600 < 30, "midnight in Berlin");
    }
    assert!((0..25).all(|_| report(&json!({"sub": "di", "plan": "pro"})).send().status == 200));
}

#[test]
fn a_missing_or_rejected_token_is_refused_and_its_address_pays() {
    let (site, tokens) = (start(), rejected());
    let unsigned = |n: usize| match tokens.get(n % (tokens.len() + 1)) {
        Some(token) => call(&site, "203.0.113.1", "/api/search", token),
        None => site.from("203.0.113.1", "GET", "/api/search"),
    };
    for n in 0..60 {
        let reply = unsigned(n).header("x-user", "al").send();
        assert_eq!(reply.status, 401, "token {n}");
        assert_figures(&reply, 60, 59 - n as u64);
    }
    assert_eq!(unsigned(0).send().status, 429);
    assert!(site.app.received().is_empty());
    assert_figures(&call(&site, "203.0.113.2", "/api/search", &user("al")).send(), 30, 29);
}
