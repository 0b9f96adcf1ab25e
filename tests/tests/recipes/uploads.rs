use ration_tests::fleet::wait_until_down;
use ration_tests::{Http, Upstream};

use crate::site::{Site, client, number, until_limited};
use crate::token::{rejected, user};

const LARGE: usize = 512 * 1024 + 1;

fn start() -> Site {
    Site::start("uploads", Upstream::start())
}

fn upload(site: &Site, client: &str, token: &str) -> Http {
    site.from(client, "POST", "/upload").header("x-upload-token", token).body("small")
}

#[test]
fn address_user_and_token_each_have_a_limit_that_doubles_when_signed_in() {
    let site = start();
    assert_eq!(until_limited(|n| upload(&site, "203.0.113.1", &format!("a{n}"))).0, 30);
    assert_eq!(until_limited(|n| upload(&site, &client(n), "b")).0, 12);

    // The counts go on, so signing in adds only the difference.
    let signed_in =
        |client: &str, token: &str, name: &str| upload(&site, client, token).header("authorization", user(name));
    assert_eq!(until_limited(|n| signed_in("203.0.113.1", &format!("c{n}"), &format!("u{n}"))).0, 30);
    assert_eq!(until_limited(|n| signed_in(&client(n), "b", "al")).0, 12);
    assert_eq!(until_limited(|n| signed_in(&client(n), &format!("d{n}"), "bo")).0, 40);
}

#[test]
fn a_large_or_chunked_upload_halves_the_limits_but_not_below_ten() {
    let site = start();
    let limit = |request: Http| number(&request.send(), "x-ratelimit-limit");
    let sized = |n, bytes| upload(&site, &client(n), &format!("t{n}")).body(vec![0; bytes]);
    assert_eq!((limit(sized(1, LARGE - 1)), limit(sized(2, LARGE))), (12, 10));
    assert_eq!(limit(sized(3, LARGE).header("authorization", user("al"))), 12);

    let chunked = |client: &str, token: &str| upload(&site, client, token).header("transfer-encoding", "chunked");
    assert_eq!(until_limited(|n| chunked("203.0.113.1", &format!("a{n}"))).0, 15);
    assert_eq!(until_limited(|n| upload(&site, "203.0.113.1", &format!("b{n}"))).0, 15);
    assert_eq!(until_limited(|n| chunked(&client(n), "c")).0, 10);
    assert_eq!(until_limited(|n| chunked(&client(n), &format!("d{n}")).header("authorization", user("bo"))).0, 20);
}

#[test]
fn no_token_header_or_path_earns_more() {
    let site = start();
    assert_eq!(until_limited(|n| upload(&site, &client(n), "a")).0, 12);
    for token in rejected() {
        let forged = upload(&site, &client(20), "a").header("authorization", &token).header("x-user", "al");
        assert_eq!(forged.send().status, 429, "{token}");
    }
    for path in ["//upload", "/%75pload", "/a/../upload", "/UPLOAD/x"] {
        assert_eq!(site.from(&client(20), "POST", path).header("x-upload-token", "a").send().status, 429, "{path}");
    }
    for request in [site.from(&client(20), "POST", "/upload"), upload(&site, &client(20), "")] {
        assert_eq!(request.send().status, 400);
    }
    assert_eq!(site.app.received().len(), 12);

    assert_eq!(upload(&site, &client(20), "b").header("x-user", "al").send().status, 200);
    assert_eq!(site.app.received()[12].headers.get("x-user"), None);
    for decoy in ["decoy", ""] {
        assert_eq!(upload(&site, &client(20), decoy).header("x-upload-token", "a").send().status, 200);
        assert_eq!(Vec::from_iter(site.app.received().last().unwrap().headers.get_all("x-upload-token")), [decoy]);
    }
}

#[test]
fn each_replica_is_stricter_while_redis_is_down() {
    let mut site = start();
    site.redis.kill();
    wait_until_down(&site.fleet);
    let admitted = |request: &dyn Fn(usize) -> Http| (0..30).filter(|&n| request(n).send().status == 200).count();
    assert_eq!(admitted(&|n| upload(&site, "203.0.113.1", &format!("a{n}"))), 2 * 4);
    assert_eq!(admitted(&|n| upload(&site, &client(n), "b")), 2 * 2);
    assert_eq!(admitted(&|n| upload(&site, &client(n), &format!("c{n}")).header("authorization", user("al"))), 2 * 6);
}
