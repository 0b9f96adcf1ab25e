//! The Compose file, and its Envoy config and rules at work.

use ration_tests::{Envoy, Ration, Redis, Signal, eventually, free_address, free_port, run_ration};

use crate::json::{items, text};
use crate::shell::{Shell, read, repository};

#[test]
fn envoy_limits_across_three_replicas_and_leaves_one_that_stops() {
    let (redis, address) = (Redis::start(), free_address());
    let builder = Ration::builder().config(read("deploy/compose/rules/demo.yaml")).redis(&redis);
    let mut fleet = builder.without_env("DRAIN_DELAY").start_fleet(3);
    let by_name = "- endpoint: {address: {socket_address: {address: ration, port_value: 8081}}}";
    let by_address: Vec<_> =
        fleet.iter().map(|ration| format!("- endpoint: {{address: {}}}", Envoy::socket(ration.grpc))).collect();
    let changes = [
        ("0.0.0.0, port_value: 10000", &*format!("127.0.0.1, port_value: {}", address.port())),
        ("port_value: 8000}", &format!("port_value: {}}}", free_port())),
        (by_name, &by_address.join("\n        ")),
    ];
    let envoy = Envoy::start(address, &Envoy::edit(&read("deploy/compose/envoy.yaml"), &changes));

    assert_eq!(envoy.get("/").send().body, "Hello\n");
    let mut passed = 1;
    eventually("every replica has had calls", || {
        passed += envoy.get("/").admitted(12);
        fleet.iter().all(|ration| ration.stat("decisions") > 0)
    });
    assert_eq!(passed, 10);

    fleet[0].signal(Signal::Terminate);
    eventually("the replica stops", || {
        envoy.get("/").admitted(3);
        !fleet[0].is_running()
    });
    envoy.get("/").admitted(10);
}

#[test]
#[ignore = "needs Compose: .ci/long kubernetes"]
fn the_file_is_valid_and_publishes_only_on_loopback() {
    let config = Shell::new().json("docker-compose --file deploy/compose/compose.yaml config --format json");
    let services = config["services"].as_object().unwrap();
    let all = |part: &'static str| services.values().flat_map(move |service| items(&service[part]));
    assert_eq!(all("ports").map(|port| text(&port["host_ip"])).collect::<Vec<_>>(), ["127.0.0.1"; 3]);
    for volume in all("volumes") {
        assert!(repository().join(text(&volume["source"])).exists() && volume["read_only"] == true, "{volume}");
    }
    assert_eq!(services["ration"]["deploy"]["replicas"], 3);
    let help = String::from_utf8(run_ration(&["--help"]).stdout).unwrap();
    for name in services["ration"]["environment"].as_object().unwrap().keys() {
        assert!(help.contains(&format!("{name}=")) || help.contains(&format!("{name}]")), "no setting is named {name}");
    }
}
