use std::io::Read;
use std::net::{SocketAddr, TcpListener, UdpSocket};

use ration_tests::{PATIENCE, RationBuilder, eventually, free_address};

use crate::shop;

fn sending_to(address: SocketAddr) -> RationBuilder {
    shop().env("STATSD_HOST", address.ip()).env("STATSD_PORT", address.port())
}

/// The lines of the next flush.
fn flush(listener: &TcpListener) -> Vec<String> {
    let (mut connection, mut text) = (None, String::new());
    listener.set_nonblocking(true).unwrap();
    eventually("Ration connects", || {
        connection = listener.accept().ok();
        connection.is_some()
    });
    let (mut stream, _) = connection.unwrap();
    stream.set_nonblocking(false).unwrap();
    stream.read_to_string(&mut text).unwrap();
    text.lines().map(str::to_owned).collect()
}

#[test]
fn counts_wait_for_a_server_that_is_down_and_are_sent_once() {
    let address = free_address();
    let ration = sending_to(address).env("STATS_FLUSH_INTERVAL", "50ms").env("EXTRA_TAGS", "zone:eu,app:rl").start();
    assert_eq!(ration.admitted("shop", "user=al", 12), 10);
    ration.hit("shop", "ip=x:1|c\nforged.__zone=us#a");
    ration.wait_for_log("cannot send metrics to StatsD");

    let listener = TcpListener::bind(address).unwrap();
    let lines = flush(&listener);
    for line in [
        "ratelimit.service.rate_limit.shop.user.total_hits.__app=rl.__zone=eu:12|c",
        "ratelimit.service.rate_limit.shop.user.over_limit.__app=rl.__zone=eu:2|c",
        "ratelimit.service.rate_limit.shop.ip_x_1_c_forged.__zone_us_a.total_hits.__app=rl.__zone=eu:1|c",
        "ratelimit_server.ShouldRateLimit.total_requests.__app=rl.__zone=eu:13|c",
        "ration.counters.__app=rl.__zone=eu:2|g",
    ] {
        assert!(lines.iter().any(|sent| sent == line), "{line} is not in {lines:#?}");
    }
    let timings = lines.iter().filter(|line| line.starts_with("ratelimit_server.ShouldRateLimit.response_time"));
    let weight = |line: &String| (1.0 / line.split_once("|ms|@").unwrap().1.parse::<f64>().unwrap()).round();
    assert_eq!(timings.map(weight).sum::<f64>(), 13.0);
    assert!(!flush(&listener).iter().any(|line| line.starts_with("ratelimit")));
}

#[test]
fn the_last_counts_are_sent_at_exit_unless_statsd_is_off() {
    let address = free_address();
    let listener = TcpListener::bind(address).unwrap();
    for (is_on, hits) in [(false, 1), (true, 2)] {
        let mut ration = sending_to(address).env("USE_STATSD", is_on).env("STATS_FLUSH_INTERVAL", "1h").start();
        ration.admitted("shop", "user=al", hits);
        assert!(ration.terminate().success());
    }
    assert!(flush(&listener).contains(&"ratelimit.service.rate_limit.shop.user.total_hits:2|c".to_owned()));
}

#[test]
fn dogstatsd_gets_mogrified_names_and_real_tags() {
    let agent = UdpSocket::bind("127.0.0.1:0").unwrap();
    agent.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut ration = sending_to(agent.local_addr().unwrap())
        .env("USE_DOG_STATSD", true)
        .env("STATS_FLUSH_INTERVAL", "1h")
        .env("EXTRA_TAGS", "zone:eu")
        .env("USE_DOG_STATSD_MOGRIFIERS", "hits")
        .env("DOG_STATSD_MOGRIFIER_HITS_PATTERN", r"^ratelimit\.service\.rate_limit\.(\w+)\.(.*)\.(total)_hits$")
        .env("DOG_STATSD_MOGRIFIER_HITS_NAME", "ratelimit.$3_hits")
        .env("DOG_STATSD_MOGRIFIER_HITS_TAGS", "domain:$1,rule:$2")
        .start();
    ration.admitted("shop", "ip=a", 3);
    ration.terminate();
    let (mut text, mut buffer) = (String::new(), [0; 1500]);
    while !text.contains("ration.build_info") {
        let length = agent.recv(&mut buffer).unwrap();
        text += str::from_utf8(&buffer[..length]).unwrap();
    }
    assert!(text.contains("ratelimit.total_hits:3|c|#domain:shop,rule:ip_a,zone:eu\n"), "{text}");
    assert!(text.contains("ratelimit.service.rate_limit.shop.ip_a.within_limit:3|c|#zone:eu\n"), "{text}");
}

#[test]
fn a_bad_setting_stops_the_start_and_is_named() {
    for (name, value, message) in [
        ("USE_STATSD", "true", "choose one"),
        ("USE_DOG_STATSD_MOGRIFIERS", "X", "DOG_STATSD_MOGRIFIER_X_PATTERN is not set"),
        ("STATS_FLUSH_INTERVAL", "0", "from 1ms to 24h"),
        ("EXTRA_TAGS", "zone", "key:value"),
        ("NEAR_LIMIT_RATIO", "80", "from 0 to 1"),
    ] {
        sending_to(free_address()).env("USE_DOG_STATSD", true).env(name, value).assert_refused(message);
    }
}
