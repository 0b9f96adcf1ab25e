//! The example's Envoy.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use ration_tests::{Envoy, Ration, Redis, clear_of_the_hour, clear_of_window_turn, eventually_eq, free_address};

use crate::example;

fn start_envoy(ration: &Ration) -> Envoy {
    let address = free_address();
    let changes = [
        ("port_value: 10000", &*format!("port_value: {}", address.port())),
        ("port_value: 8081", &format!("port_value: {}", ration.grpc.port())),
    ];
    Envoy::start(address, &Envoy::edit(include_str!("../../../deploy/examples/quota/envoy.yaml"), &changes))
}

fn visit(envoy: &Envoy, tenant: impl AsRef<[u8]>) -> u16 {
    envoy.get("/").header("x-tenant", tenant).send().status
}

/// Offers each Envoy an even load, in requests a second. Returns what each admits within `counted` seconds.
fn offer(envoys: &[Envoy; 2], tenant: &str, loads: [u32; 2], counted: Range<u32>) -> [u32; 2] {
    let start = Instant::now();
    let drive = |envoy, load: u32| {
        let mut admitted = 0;
        for number in 0..load * counted.end {
            thread::sleep(
                (start + Duration::from_secs(number.into()) / load).saturating_duration_since(Instant::now()),
            );
            let status = visit(envoy, tenant);
            assert!(matches!(status, 200 | 429), "{status}");
            admitted += u32::from(status == 200 && counted.contains(&(start.elapsed().as_secs() as u32)));
        }
        admitted
    };
    thread::scope(|scope| {
        [0, 1].map(|at| scope.spawn(move || drive(&envoys[at], loads[at]))).map(|driver| driver.join().unwrap())
    })
}

/// Two Envoys, each on a replica of its own.
fn with_two_envoys(test: impl FnOnce(&[Envoy; 2], &mut [Ration])) {
    let redis = Redis::start();
    let mut fleet = example().redis(&redis).start_fleet(2);
    test(&[start_envoy(&fleet[0]), start_envoy(&fleet[1])], &mut fleet);
}

#[test]
fn envoy_obeys_assignments_even_after_a_bucket_that_is_not_text() {
    clear_of_the_hour();
    let rules = "domain: shop
descriptors:
- key: tenant
  descriptors: [{key: api, rate_limit: {unit: day, requests_per_unit: 8}}]
- key: tenant
  value: suspended
  descriptors: [{key: api, rate_limit: {unit: day, requests_per_unit: 0}}]";
    let ration = Ration::start(rules);
    let envoy = start_envoy(&ration);
    assert_eq!([visit(&envoy, b"a\xff\xfeb"), visit(&envoy, ""), envoy.get("/").send().status], [401; 3]);
    for tenant in ["acme", "suspended"] {
        eventually_eq(|| visit(&envoy, tenant), 429);
    }
    assert_eq!(visit(&envoy, "other"), 200);
    assert!(!envoy.log().contains("UTF-8 data when parsing"), "{}", envoy.log());
}

#[test]
#[ignore = "takes 45 s; .ci/long quota runs it"]
fn two_envoys_with_unequal_loads_keep_to_a_rate() {
    with_two_envoys(|envoys, _| {
        let [busy, quiet] = offer(envoys, "acme", [180, 20], 15..45);
        println!("100 a second for 30 s: admitted {busy} + {quiet} = {}", busy + quiet);
        assert!((2850..=3150).contains(&(busy + quiet)));
        assert!((7..=11).contains(&(busy / quiet)));
    });
}

#[test]
#[ignore = "takes 100 s; .ci/long quota runs it"]
fn two_envoys_spend_an_hourly_limit_once_across_a_restart() {
    clear_of_window_turn(Duration::from_secs(3600), Duration::from_secs(150));
    with_two_envoys(|envoys, fleet| {
        let before = offer(envoys, "trial", [90, 10], 0..20);
        assert!(fleet[0].terminate().success());
        fleet[0].restart();
        let admitted: u32 = before.into_iter().chain(offer(envoys, "trial", [90, 10], 0..80)).sum();
        println!("1000 an hour, offered 10000 in 100 s: admitted {admitted}");
        assert!((950..=1100).contains(&admitted));
    });
}
