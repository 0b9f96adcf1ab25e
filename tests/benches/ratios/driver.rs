//! Starts a scenario's server, and calls it through the scenario's interface.

use std::any::Any;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ration_proto::v1::{CheckManyRequest, CheckRequest, Descriptor};
use ration_tests::load::{Connected, Keys, Load, Outcome, Template, overall_code};
use ration_tests::{Envoy, Upstream, descriptor, free_address, request};
use serde_json::json;

use crate::cost::{Cost, Traffic};
use crate::keep_alive::KeepAlive;
use crate::rig::{Rig, Subject, holding, without_failures};
use crate::tunnel::Tunnel;

const IN_FLIGHT: usize = 128;
const HTTP_KEYS: u32 = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    /// Envoy's gRPC, called by the generator.
    Rls,
    Check,
    CheckOverTls,
    /// Each descriptor is a check of its own.
    CheckMany,
    Json,
    /// A real Envoy and its upstream, which share the generator's core.
    Envoy,
}

pub struct Driver {
    calls: Calls,
    /// What stands between the generator and the server.
    _between: Box<dyn Any>,
}

enum Calls {
    Grpc { load: Box<Load>, decisions_each: usize },
    Http(SocketAddr, Vec<String>),
}

/// Open connections, so that a sample does not pay for making them.
pub enum Session<'a> {
    Grpc(Connected<'a>, usize),
    Http(KeepAlive, &'a [String]),
}

pub struct Done {
    pub decisions: f64,
    pub denied: f64,
    pub elapsed: Duration,
}

pub fn start(rig: &Rig, cost: &Cost, keys: Keys) -> (Subject, Driver) {
    let held = if let Traffic::Uniform(keys) = cost.traffic { keys } else { 0 };
    let builder = holding(held, &(cost.config)(rig));
    let mut tunnel = (cost.interface == Interface::CheckOverTls).then(Tunnel::new);
    let subject = rig.start(cost.server, tunnel.iter().fold(builder, |builder, tunnel| tunnel.secure(builder)));
    let mut load = subject.load(keys);
    let driver = match cost.interface {
        Interface::Json => Driver { calls: http(subject.fleet()[0].http, json_request), _between: Box::new(()) },
        Interface::Envoy => through_envoy(&load.targets),
        _ => {
            if let Some(tunnel) = &mut tunnel {
                load.targets = vec![tunnel.open(load.targets[0])];
            }
            Driver { calls: grpc(cost, load), _between: Box::new(tunnel) }
        }
    };
    (subject, driver)
}

fn grpc(cost: &Cost, load: Load) -> Calls {
    let texts: Vec<_> = (0..cost.descriptors).map(cost.descriptor).collect();
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let check = |domain: &str, text| CheckRequest {
        domain: domain.into(),
        descriptors: vec![Descriptor { entries: descriptor(text).entries, cost: None }],
        cost: None,
    };
    let load = Load { connections: cost.connections, in_flight: IN_FLIGHT.div_ceil(cost.connections), ..load };
    let (load, decisions_each) = match cost.interface {
        Interface::Rls => (Load { template: Template::new(&request("bench", &texts)), ..load }, 1),
        Interface::CheckMany => {
            let checks = texts.iter().map(|text| check("", text)).collect();
            let template = Template::new(&CheckManyRequest { domain: "bench".into(), checks });
            let path = "/ration.v1.Limiter/CheckMany";
            (Load { path, template, outcome: first_verdict, in_flight: 4, ..load }, texts.len())
        }
        _ => (Load { path: "/ration.v1.Limiter/Check", template: Template::new(&check("bench", texts[0])), ..load }, 1),
    };
    Calls::Grpc { load: Box::new(load), decisions_each }
}

/// The first result and its decision are each field 1, and shorter than 128 bytes.
fn first_verdict(message: &[u8]) -> Outcome {
    if let [10, _, 10, _, decision @ ..] = message { overall_code(decision) } else { Outcome::Failed }
}

fn http(target: SocketAddr, request: fn(&str) -> String) -> Calls {
    Calls::Http(target, (0..HTTP_KEYS).map(|key| request(&format!("account-00-{key:09}"))).collect())
}

fn json_request(user: &str) -> String {
    let body = json!({"domain": "bench", "descriptors": [{"entries": [{"key": "user", "value": user}]}]}).to_string();
    let head = "POST /json HTTP/1.1\r\nhost: bench\r\ncontent-type: application/json";
    format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn through_envoy(servers: &[SocketAddr]) -> Driver {
    let (address, upstream) = (free_address(), Upstream::start());
    let config = Envoy::per_user_config(address, &upstream, &[Envoy::grpc_cluster("ration", servers.iter().copied())])
        .replace("shop", "bench");
    let calls = http(address, |user| format!("GET / HTTP/1.1\r\nhost: bench\r\nx-user: {user}\r\n\r\n"));
    Driver { calls, _between: Box::new((Envoy::start(address, &config), upstream)) }
}

impl Driver {
    pub fn connect(&mut self) -> Session<'_> {
        match &mut self.calls {
            Calls::Grpc { load, decisions_each } => Session::Grpc(load.connect(), *decisions_each),
            Calls::Http(target, requests) => Session::Http(KeepAlive::connect(*target), requests),
        }
    }
}

impl Session<'_> {
    pub fn run(&mut self, duration: Duration) -> Done {
        match self {
            Self::Grpc(connected, each) => {
                connected.load.duration = duration;
                let tally = without_failures(connected.run());
                let [decisions, denied] = [tally.calls.len(), tally.denied() as usize].map(|n| (n * *each) as f64);
                Done { decisions, denied, elapsed: tally.elapsed }
            }
            Self::Http(connections, requests) => {
                let start = Instant::now();
                Done { decisions: connections.run(requests, duration) as f64, denied: 0.0, elapsed: start.elapsed() }
            }
        }
    }
}
