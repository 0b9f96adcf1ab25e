use ration_tests::fleet::wait_until_down;
use ration_tests::{Http, Upstream, eventually, eventually_eq, run_ration};
use serde_json::json;

use crate::site::{Site, assert_wait, client, count, in_parallel, until_limited};

fn start() -> Site {
    Site::start("side-effects", Upstream::start())
}

fn reset(site: &Site, client: &str, email: &str) -> Http {
    site.from(client, "POST", "/password-reset").json(&json!({"email": email}))
}

#[test]
fn mail_is_capped_for_each_recipient_for_each_caller_and_in_total() {
    let site = start();
    let (admitted, denial) = until_limited(|n| reset(&site, &client(n), ["al@x", " AL@x", "Al@X "][n % 3]));
    assert_eq!(admitted, 3);
    assert_wait(&denial, 3600);
    for path in ["//password-reset", "/%70assword-reset", "/a/../password-reset", "/Password-Reset/"] {
        assert_eq!(site.from(&client(9), "POST", path).json(&json!({"email": "al@x"})).send().status, 429, "{path}");
    }
    assert_eq!(until_limited(|n| reset(&site, "203.0.113.1", &format!("a{n}@x"))).0, 10);
    // The denials so far took nothing from the total.
    assert_eq!(until_limited(|n| reset(&site, &client(n), &format!("b{n}@x"))).0, 100 - 13);
    assert_eq!(site.app.received().len(), 100);
}

#[test]
fn mail_goes_only_to_a_recipient_that_was_counted() {
    let site = start();
    let post = |content_type, body| {
        site.from(&client(1), "POST", "/password-reset").header("content-type", content_type).body(body)
    };
    for unreadable in [post("text/plain", r#"{"email": "al@x"}"#), post("application/json", r#"{"email": ["al@x"]}"#)] {
        assert_eq!(unreadable.send().status, 400);
    }
    assert_eq!(site.left("side_effects", "mail=password_reset"), [100, 100]);
    let two_names = post("application/json", r#"{"email": "al@x", "email": "bo@x"}"#).header("x-reset-email", "al@x");
    assert_eq!(two_names.send().status, 200);
    assert_eq!(Vec::from_iter(site.app.received()[0].headers.get_all("x-reset-email")), ["bo@x"]);
}

#[test]
fn a_record_is_updated_once_in_ten_minutes_and_never_without_redis() {
    let mut site = start();
    let statuses = in_parallel((0..20).map(|n| site.from(&client(n), "POST", "/sync/42")));
    assert_eq!((count(&statuses, 200), count(&statuses, 429)), (1, 19));
    for path in ["/sync/42?again=1", "//sync//42", "/sync/%34%32", "/a/../sync/42", "/sync%2F42"] {
        assert_wait(&site.envoy.post(path).send(), 600);
    }
    for path in ["/sync/042", "/sync/42/", "/SYNC/42", "/sync/42;a", "/sync/+42"] {
        assert_eq!(site.envoy.post(path).send().status, 404, "{path}");
    }
    assert_eq!(site.envoy.post("/sync/43").send().status, 200);

    site.redis.kill();
    wait_until_down(&site.fleet);
    assert_eq!([(); 2].map(|()| site.envoy.post("/sync/44").send().status), [429, 429]);
    assert_eq!(site.app.received().len(), 2);
}

#[test]
fn under_attack_the_whole_site_shares_one_limit() {
    let site = start();
    let visits = |count| (0..count).filter(|&n| site.from(&client(n), "GET", "/").send().status == 200).count();
    assert_eq!(visits(110), 110);

    let admin = site.fleet[0].admin.to_string();
    assert!(run_ration(&["mode", "on", "under_attack", "--for", "10m", "--admin", &admin]).status.success());
    eventually_eq(|| site.left("side_effects", "site=all"), [100, 100]);
    let costly = |record| [reset(&site, &client(1), "al@x"), site.envoy.post(record)].map(|it| it.send().status);
    assert_eq!((costly("/sync/1"), visits(110), costly("/sync/2")), ([200, 200], 98, [429, 429]));

    let off = Http::post(site.fleet[1].admin, "/v1/SetMode").json(&json!({"name": "under_attack", "on": false}));
    assert_eq!(off.send().json()["reach"], "FLEET");
    eventually("both replicas admit again", || visits(2) == 2);
    assert_eq!(costly("/sync/2"), [200, 200]);
}
