use std::thread;
use std::time::{Duration, Instant};

use ration_tests::Upstream;

use crate::site::{Site, assert_bucket, client, number, until_limited};

const WAIT: &str = "x-rate-limit-retry-after-seconds";

#[test]
fn the_slow_bucket_holds_fifty_and_gains_one_a_minute() {
    let (site, started) = (Site::start("bucket", Upstream::start()), Instant::now());
    let first = site.envoy.get("/").send();
    assert_eq!((number(&first, "x-rate-limit-remaining"), first.header(WAIT)), (49, None));
    let (admitted, denial) = until_limited(|n| site.from(&client(n), "GET", &format!("/{n}")));
    assert_eq!((admitted, denial.header("retry-after")), (49, None));
    assert!((59 - started.elapsed().as_secs()..=60).contains(&number(&denial, WAIT)), "{denial:?}");
    assert_eq!(site.envoy.get("/greedy/../x").send().status, 429);
}

#[test]
fn the_greedy_bucket_admits_a_client_that_waits_as_told() {
    let (site, started) = (Site::start("bucket", Upstream::start()), Instant::now());
    let (admitted, denial) = until_limited(|_| site.envoy.get("/greedy"));
    assert_bucket(admitted, 50, started, 3);
    assert!((1..=3).contains(&number(&denial, WAIT)), "{denial:?}");
    thread::sleep(Duration::from_secs(number(&denial, WAIT)));
    let more = until_limited(|_| site.envoy.get("/greedy")).0;
    assert!(more > 0);
    assert_bucket(admitted + more, 50, started, 3);
}
