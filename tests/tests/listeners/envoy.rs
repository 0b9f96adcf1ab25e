//! A healthy Envoy must never look like an attack.

use ration_tests::http2::{DATA, END_STREAM};
use ration_tests::{Envoy, Ration, SHOULD_RATE_LIMIT, Signal, Upstream, eventually, eventually_eq, free_address};
use serde_json::{Value, json};

use crate::tls::Files;
use crate::wire::{Wire, hit};
use crate::{LIMIT, shop};

/// Fails closed. Returns the address of its admin pages too.
fn start_envoy(cluster: &Value, upstream: &Upstream, timeout: &str) -> (Envoy, std::net::SocketAddr) {
    let (address, admin) = (free_address(), free_address());
    let config = Envoy::per_user_config(address, upstream, std::slice::from_ref(cluster));
    let config = Envoy::edit(&config, &[("timeout: 10s", &format!("timeout: {timeout}"))]);
    (Envoy::start(address, &format!("{config}admin: {{address: {}}}", Envoy::socket(admin))), admin)
}

fn decisions(ration: &Ration) -> u64 {
    ration.stat("decisions")
}

#[test]
fn envoy_keeps_its_one_mutual_tls_connection_through_pings_and_timeouts() {
    let (files, upstream) = (Files::new(), Upstream::start());
    let mut ration = files.mutual().env("GRPC_PING_INTERVAL", "1s").start();
    let identity = files.authority.issue(&["envoy"]);
    let mut cluster = Envoy::grpc_cluster("ration", [ration.grpc]);
    cluster["transport_socket"] = json!({"name": "tls", "typed_config": {
        "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext",
        "common_tls_context": {
            "validation_context": {"trusted_ca": {"inline_string": files.authority.pem()}},
            "tls_certificates": [{
                "certificate_chain": {"inline_string": identity.certificate},
                "private_key": {"inline_string": identity.key},
            }],
        },
    }});
    let (envoy, admin) = start_envoy(&cluster, &upstream, "0.05s");
    let visit = || envoy.get("/").header("x-user", "al").send().status;
    eventually_eq(visit, 200);

    let before = decisions(&ration);
    ration.signal(Signal::Stop);
    std::thread::scope(|scope| {
        (0..50).for_each(|_| _ = scope.spawn(|| (0..6).for_each(|_| assert_eq!(visit(), 500))));
    });
    ration.signal(Signal::Continue);
    eventually("the calls that timed out are counted", || decisions(&ration) >= before + 300);
    std::thread::sleep(std::time::Duration::from_millis(3500));

    eventually_eq(visit, 200);
    let stats = ration_tests::Http::get(admin, "/stats?filter=ration.upstream_cx_total").send().body;
    assert_eq!(stats.trim(), "cluster.ration.upstream_cx_total: 1");
}

/// More than h2 puts up with, if it were let to read them all at once.
#[test]
fn a_backlog_of_reset_calls_is_counted_and_the_connection_stays() {
    const CALLS: u32 = 20_000;
    ration_tests::clear_of_the_hour();
    let ration = shop().start();
    let (mut client, message) = (Wire::connect(ration.grpc), hit("user=al"));
    for call in 0..CALLS {
        let stream = client.open(SHOULD_RATE_LIMIT);
        // Envoy ends the stream with the message, and gRPC's own libraries may do so after it.
        client.frame(DATA, u8::from(call % 2 == 0), stream, &message);
        client.reset(stream);
    }
    assert!(client.is_served());
    assert_eq!(client.decide("user=al").unwrap().statuses[0].limit_remaining, LIMIT - CALLS - 2);
}

#[test]
fn thousands_of_calls_may_be_in_flight_at_once() {
    let ration = shop().start();
    let (mut client, message) = (Wire::connect(ration.grpc), hit("user=al"));
    for _ in 0..3 {
        let streams: Vec<_> = (0..4000).map(|_| client.open(SHOULD_RATE_LIMIT)).collect();
        streams.iter().for_each(|&stream| client.frame(DATA, 0, stream, &message));
        streams.iter().for_each(|&stream| client.frame(DATA, END_STREAM, stream, &[]));
        for _ in streams {
            client.until(|frame| frame.kind == DATA).unwrap();
        }
    }
    assert_eq!(decisions(&ration), 12_000);
}
