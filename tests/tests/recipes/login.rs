use std::time::{Duration, Instant};

use axum::Router;
use http::StatusCode;
use ration_tests::fleet::sum;
use ration_tests::{Http, Ration, Upstream, eventually, eventually_eq};
use serde_json::json;

use crate::site::{
    Site, assert_bucket, assert_wait, client, count, in_parallel, number, read_until, spellings, until_limited,
};

const DIRECT_LOGIN: &str = "POST /auth/login HTTP/1.1\r\ncontent-type: application/json";

/// The application takes a moment, as hashing a password does, and never answers the password `hang`.
fn start() -> Site {
    let check = async |body: String| {
        tokio::time::sleep(Duration::from_millis(if body.contains("hang") { 60_000 } else { 20 })).await;
        if body.contains("right") { StatusCode::OK } else { StatusCode::UNAUTHORIZED }
    };
    Site::start("login", Upstream::serve(Router::new().fallback(check)))
}

fn post(site: &Site, client: &str) -> Http {
    site.from(client, "POST", "/auth/login")
}

fn login(site: &Site, client: &str, account: &str, password: &str) -> Http {
    post(site, client).json(&json!({"account": account, "password": password}))
}

/// Wrong passwords for ever new accounts, so that only the address's limit applies.
fn spray(site: &Site, client: &str, round: &str) -> usize {
    until_limited(|n| login(site, client, &format!("{round}{n}"), "wrong")).0
}

#[test]
fn an_address_gets_five_over_both_replicas_and_across_a_restart() {
    let (mut site, started) = (start(), Instant::now());
    let (mut admitted, denial) = until_limited(|n| login(&site, "203.0.113.1", &format!("a{n}"), "wrong"));
    assert_bucket(admitted, 5, started, 12);
    assert!((1..=12).contains(&number(&denial, "retry-after")));
    assert_eq!(denial.json()["retry_after_seconds"], number(&denial, "retry-after"));
    assert!(site.fleet.iter().all(|ration| ration.stat("decisions") > 0));

    site.fleet.iter_mut().for_each(Ration::restart);
    eventually("Envoy reaches both replicas", || (0..2).all(|_| post(&site, &client(1)).send().status != 500));
    admitted += spray(&site, "203.0.113.1", "b") + spray(&site, "203.0.113.1", "c");
    assert_bucket(admitted, 5, started, 12);
    assert_eq!(site.app.received().len(), admitted);
}

#[test]
fn a_forged_or_respelled_address_gains_nothing() {
    let (site, started) = (start(), Instant::now());
    let guess = |chain: String, account: String| login(&site, &chain, &account, "wrong");
    let forged = |n| [client(n), "127.0.0.1".into(), "nonsense".into()][n % 3].clone();
    assert_bucket(until_limited(|n| guess(format!("{}, 203.0.113.1", forged(n)), format!("a{n}"))).0, 5, started, 12);
    let two_headers = |n| guess(client(n), format!("b{n}")).header("x-forwarded-for", "203.0.113.2");
    assert_bucket(until_limited(two_headers).0, 5, started, 12);
    assert_bucket(until_limited(|n| guess(format!("2001:db8::{n}:1"), format!("c{n}"))).0, 5, started, 12);

    let past_the_balancer = |&n: &usize| {
        let head = format!("{DIRECT_LOGIN}\r\nx-forwarded-for: {}", client(n));
        read_until(&mut site.send_directly(&head, &json!({"account": n}).to_string()), "HTTP/1.1").contains("401")
    };
    assert_bucket((0..12).filter(past_the_balancer).count(), 5, started, 12);
}

#[test]
fn an_account_gets_three_a_minute_and_six_in_five_and_is_then_locked_out() {
    let site = start();
    let names = ["al@x", "Al@X", " AL@x ", "al@x\u{a0}"];
    let guesses = |first| until_limited(|n| login(&site, &client(first + n), names[n % 4], "wrong"));
    let (admitted, denial) = guesses(0);
    assert_eq!(admitted, 3);
    assert_wait(&denial, 60);

    site.forget("account=al@x:s60");
    eventually_eq(|| site.left("login", "account=al@x"), [3, 3]);
    let (admitted, denial) = guesses(10);
    assert_eq!(admitted, 3);
    assert_wait(&denial, 300);

    assert_wait(&guesses(20).1, 900);
    site.forget("account=al@x:s60");
    site.forget("account=al@x:s300");
    for _ in &site.fleet {
        assert_wait(&login(&site, &client(30), "al@x", "right").send(), 900);
    }
    assert_eq!(login(&site, &client(30), "bo@x", "right").send().status, 200);
}

#[test]
fn twenty_guesses_at_once_get_three_tries() {
    let site = start();
    let statuses = in_parallel((0..20).map(|n| login(&site, &client(n), "al", "wrong")));
    assert_eq!((count(&statuses, 401), count(&statuses, 429), site.app.received().len()), (3, 17, 3));
}

#[test]
fn a_success_gets_back_its_own_charge_and_no_more() {
    let (site, started) = (start(), Instant::now());
    for _ in 0..2 {
        assert_eq!(login(&site, "203.0.113.1", "victim", "wrong").send().status, 401);
    }
    for account in ["mallory", "victim"].repeat(4) {
        let before = site.left("login", &format!("account={account}"));
        assert_eq!(login(&site, "203.0.113.1", account, "right").send().status, 200);
        eventually_eq(|| site.left("login", &format!("account={account}")), before);
    }
    assert_eq!((site.left("login", "account=mallory"), site.left("login", "account=victim")), ([3, 3], [1, 1]));
    assert_bucket(2 + spray(&site, "203.0.113.1", "a"), 5, started, 12);
    assert_eq!(until_limited(|n| login(&site, &client(n), "victim", "wrong")).0, 1);
}

#[test]
fn a_client_that_leaves_before_the_answer_stays_charged() {
    let site = start();
    for sent in 1..=3 {
        let _connection = site.send_directly(DIRECT_LOGIN, r#"{"account": "al", "password": "hang"}"#);
        eventually_eq(|| site.app.received().len(), sent);
    }
    // Each attempt makes one call at its start and one at its end.
    eventually_eq(|| sum(&site.fleet, "decisions"), 6);
    assert_eq!(login(&site, &client(1), "al", "wrong").send().status, 429);
}

#[test]
fn no_spelling_of_the_request_escapes_the_account_limit() {
    let site = start();
    assert_eq!(until_limited(|n| login(&site, &client(n), "al", "wrong")).0, 3);
    let (fresh, body) = (client(9), r#"{"account": "al"}"#);
    let typed = |content_type, body| post(&site, &fresh).header("content-type", content_type).body(body);
    let paths = spellings("auth", "login").map(|path| site.from(&fresh, "POST", &path).json(&json!({"account": "al"})));
    let bodies = [
        typed("application/json; charset=utf-8", body),
        typed("Application/JSON", body),
        typed("application/json", body).header("transfer-encoding", "chunked"),
        typed("application/json", r#"{"\u0061ccount": "\u0061l"}"#),
        typed("application/json", r#"{"account": "decoy", "account": "al"}"#),
    ];
    for (case, request) in paths.iter().chain(&bodies).enumerate() {
        assert_eq!(request.send().status, 429, "case {case}");
    }

    // A parser that takes the first key, or ignores case, would read `al`. The header says what was counted.
    let two_names = typed("application/json", r#"{"account": "al", "account": "decoy", "Account": "al"}"#);
    assert_eq!(two_names.header("x-login-account", "al").send().status, 401);
    // Some servers drop `;a` from a path, which Envoy does not.
    site.from(&fresh, "POST", "/auth;a/login").header("x-login-account", "al").body(body).send();
    let received = site.app.received();
    assert_eq!((received.len(), received[4].headers.get("x-login-account")), (5, None));
    assert_eq!(Vec::from_iter(received[3].headers.get_all("x-login-account")), ["decoy"]);
}

#[test]
fn a_request_with_no_readable_account_is_refused_and_costs_only_its_address() {
    let (site, started) = (start(), Instant::now());
    let long = json!({"account": format!("al{}", " ".repeat(20_000))}).to_string();
    let json = ["", "{", "[]", "{}", r#"{"Account": "al"}"#, &long].map(String::from);
    let values =
        ["null", "[\"al\"]", "{}", "\"\"", "\" \"", r#""al\r\nx: y""#].map(|it| format!(r#"{{"account": {it}}}"#));
    let mut cases = Vec::from_iter(json.iter().chain(&values).map(|body| (Some("application/json"), body.as_str())));
    cases.extend([None, Some(""), Some("text/plain")].map(|content_type| (content_type, r#"{"account": "al"}"#)));
    cases.push((Some("application/x-www-form-urlencoded"), "account=al"));
    for (n, (content_type, body)) in cases.into_iter().enumerate() {
        let request = content_type.iter().fold(post(&site, &client(n)), |post, it| post.header("content-type", it));
        assert_eq!(request.body(body).send().status, 400, "{content_type:?} {body:.40}");
    }
    assert!(site.app.received().is_empty());
    assert_bucket(until_limited(|_| post(&site, "203.0.113.1")).0, 5, started, 12);
    assert_eq!(login(&site, "203.0.113.2", "al", "right").send().status, 200);
    assert_eq!(site.from("203.0.113.1", "GET", "/").send().status, 401, "other routes reach the application");
}
