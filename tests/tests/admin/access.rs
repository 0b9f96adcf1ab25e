//! Who may use the admin listener.

use std::net::TcpListener;

use ration_tests::{Http, Ration, fixed_window};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{assert_has, command, key, post, shop, succeeded, try_command};

/// As an editor on Windows might save it.
const TOKENS: &str = "\u{feff}# name, access, token, domains\r\n\r\noncall write w-secret\r\nviewer READ r-secret\r\nteam write t-secret blog # theirs\r\n";

fn tokens_file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn with_tokens() -> Ration {
    let file = tokens_file(TOKENS);
    shop()
        .file("blog.yaml", fixed_window("blog", "user", 5, "hour"))
        .env("ADMIN_TOKENS_FILE", file.path().display())
        .start()
}

fn bearing(token: &str, request: Http) -> Http {
    request.header("authorization", format!("Bearer {token}"))
}

fn changes() -> [(&'static str, Value); 5] {
    let user = key("shop", "user=al");
    [
        ("ResetCounters", user.clone()),
        ("LiftLockout", key("shop", "login=al")),
        ("SetOverride", json!({"key": user, "requestsPerUnit": 9, "duration": "60s"})),
        ("ClearOverride", json!({"key": user})),
        ("SetMode", json!({"name": "attack", "on": true})),
    ]
}

#[test]
fn once_there_are_tokens_even_a_local_caller_needs_one() {
    let ration = with_tokens();
    for (method, request) in changes() {
        let request = post(&ration, method, request);
        let statuses = ["w-secre", "r-secret", "w-secret"].map(|token| bearing(token, request.clone()).send().status);
        assert_eq!((request.send().status, statuses), (401, [401, 403, 200]), "{method}");
    }
    assert_has(&try_command(&ration, "rules").1, &["wants a valid token"]);
    assert_has(&try_command(&ration, "mode off attack --token r-secret").1, &["read-only"]);
    assert_has(&command(&ration, "rules --token r-secret"), &["blog", "shop"]);
    ration.wait_for_log("switch mode on");
    assert!(ration.log().contains("oncall") && !ration.log().contains("secret"));
}

#[test]
fn to_a_token_for_one_domain_the_others_do_not_exist() {
    let (busy, file) = (with_tokens(), tokens_file(TOKENS));
    let bare = Ration::builder().file("blog.yaml", fixed_window("blog", "user", 5, "hour"));
    let bare = bare.env("ADMIN_TOKENS_FILE", file.path().display()).start();
    busy.admitted("shop", "user=al", 5);
    busy.hit("shop", "nothing=1");
    command(&busy, "override set shop user=al --to 1 --for 1h --token w-secret");
    command(&busy, "mode on attack --token w-secret");

    let explain = |domain| json!({"domain": domain, "descriptors": [{"entries": key("", "user=al")["entries"]}]});
    let mut questions =
        vec![("Explain", explain("shop")), ("Explain", explain("shops")), ("GetCounters", key("shop", "user=al"))];
    for method in ["ListRules", "ListCounters", "ListUnmatched", "ListOverrides"] {
        questions.extend([(method, json!({})), (method, json!({"domain": "shop"}))]);
    }
    for (method, request) in questions.into_iter().chain([("ListModes", json!({}))]).chain(changes()) {
        let [with_shop, without] = [&busy, &bare].map(|ration| {
            let reply = bearing("t-secret", post(ration, method, request.clone())).send();
            (reply.status, reply.body.replace(ration.config.to_str().unwrap(), ""))
        });
        assert_eq!(with_shop, without, "{method} {request}");
    }
    for method in ["GetStatus", "ListTopKeys"] {
        let answer = succeeded(bearing("t-secret", post(&busy, method, json!({}))).send());
        assert!(!answer.to_string().contains("shop") && answer["totals"].is_null(), "{answer}");
    }
    command(&busy, "reset blog user=al --token t-secret");
}

#[test]
fn a_page_of_another_origin_or_under_another_name_is_refused() {
    let ration = shop().start();
    let own = format!("http://{}", ration.admin);
    let cases: [(&[(&str, &str)], u16); 8] = [
        (&[("origin", "http://example.test")], 403),
        (&[("origin", "null")], 403),
        (&[("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")], 403),
        (&[("host", "example.test"), ("origin", "http://example.test"), ("sec-fetch-site", "same-origin")], 403),
        (&[("host", "localhost.example.test")], 403),
        (&[("origin", &own)], 200),
        (&[("host", "localhost:9000"), ("sec-fetch-site", "same-origin")], 200),
        (&[("host", "[::1]:9000")], 200),
    ];
    for (headers, status) in cases {
        let request = post(&ration, "SetMode", json!({"name": "attack"}));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        assert_eq!(request.send().status, status, "{headers:?}");
    }
    assert_eq!(Http::get(ration.admin, "/v1/SetMode").send().status, 405);
    assert_has(
        Http::get(ration.admin, "/").send().header("content-security-policy").unwrap(),
        &["frame-ancestors 'none'"],
    );
}

#[test]
fn settings_that_would_leave_it_open_or_absent_stop_the_start() {
    let (empty, malformed) = (tokens_file("# none\n"), tokens_file("a write fine\nlone-secret\n"));
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    for (builder, message) in [
        (shop().env("ADMIN_HOST", "0.0.0.0").env("ADMIN_TOKEN", " "), "set ADMIN_TOKEN"),
        (shop().env("ADMIN_TOKENS_FILE", empty.path().display()), "holds no admin token"),
        (shop().env("ADMIN_TOKENS_FILE", malformed.path().display()), ":2: write a token as"),
        (shop().env("ADMIN_PORT", taken.local_addr().unwrap().port()), "cannot listen for the admin API"),
    ] {
        assert!(!builder.assert_refused(message).contains("lone-secret"));
    }
}

#[test]
fn a_taken_default_port_and_a_kubernetes_service_link_do_not_stop_the_start() {
    // If this fails, another process holds the port, which serves as well.
    let _taken = TcpListener::bind("127.0.0.1:6071");
    let ration = shop().without_env("ADMIN_HOST").env("ADMIN_PORT", "tcp://127.0.0.1:80").start();
    ration.wait_for_log("port 6071");
}
