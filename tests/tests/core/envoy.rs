//! A real Envoy limited by three replicas.

use ration_tests::fleet::retire;
use ration_tests::{Envoy, Ration, Redis, Reply, Upstream, clear_of_the_hour, free_address, per_user};

/// Limits each `x-user`, fails closed, and asks the replicas in turn.
fn start_envoy(fleet: &[Ration], upstream: &Upstream) -> Envoy {
    let address = free_address();
    let config = Envoy::per_user_config(
        address,
        upstream,
        &[Envoy::grpc_cluster("ration", fleet.iter().map(|ration| ration.grpc))],
    );
    Envoy::start(address, &config)
}

fn visit(envoy: &Envoy, user: impl AsRef<[u8]>) -> Reply {
    envoy.get("/").header("x-user", user).send()
}

#[track_caller]
fn assert_reply(reply: &Reply, status: u16, remaining: u32) {
    assert_eq!(reply.status, status, "{reply:?}");
    assert_eq!(reply.header("x-ratelimit-limit"), Some("5, 5;w=3600"));
    assert_eq!(reply.header("x-ratelimit-remaining"), Some(&*remaining.to_string()));
    assert!((1..=3600).contains(&reply.header("x-ratelimit-reset").unwrap().parse::<u32>().unwrap()));
}

#[test]
fn a_limit_of_five_lets_five_through_and_outlives_every_replica() {
    clear_of_the_hour();
    let (redis, upstream) = (Redis::start(), Upstream::start());
    let mut fleet = per_user(5).redis(&redis).start_fleet(3);
    let envoy = start_envoy(&fleet, &upstream);

    (0..5).rev().for_each(|remaining| assert_reply(&visit(&envoy, "al"), 200, remaining));
    (0..6).for_each(|_| assert_reply(&visit(&envoy, "al"), 429, 0));
    (3..5).rev().for_each(|remaining| assert_reply(&visit(&envoy, "bo"), 200, remaining));
    assert_eq!(upstream.received().len(), 7);
    assert!(fleet.iter().all(|ration| ration.stat("decisions") > 0));

    retire(&mut fleet);
    fleet.iter_mut().for_each(Ration::restart);

    (0..6).for_each(|_| assert_reply(&visit(&envoy, "al"), 429, 0));
    (0..3).rev().for_each(|remaining| assert_reply(&visit(&envoy, "bo"), 200, remaining));
    assert_reply(&visit(&envoy, "bo"), 429, 0);
    assert_eq!(upstream.received().len(), 10);
}

#[test]
fn no_header_value_escapes_the_limit() {
    clear_of_the_hour();
    let (fleet, upstream) = ([per_user(5).start()], Upstream::start());
    let envoy = start_envoy(&fleet, &upstream);
    for user in [b"a\xff\xfeb".to_vec(), vec![b'x'; 58_000]] {
        assert_eq!([(); 7].map(|()| visit(&envoy, &user).status), [200, 200, 200, 200, 200, 429, 429]);
    }
}
