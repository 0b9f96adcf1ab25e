//! The harness of Ration's end-to-end tests and benchmarks: real processes on free loopback ports.
//!
//! Everything blocks and panics on failure, so a test reads top to bottom. A process dies when its
//! handle is dropped, and shows its log if the test is failing.

mod certificates;
mod envoy;
pub mod fleet;
mod grpc;
pub mod http2;
mod kubelet;
pub mod load;
mod port;
mod process;
mod ration;
mod runtime;
mod store;
mod tls_front;
pub mod topologies;
mod upstream;
mod wait;
mod web;

pub use certificates::{Authority, Identity, install_rsa_certificates};
pub use envoy::Envoy;
pub use grpc::{
    Grpc, SHOULD_RATE_LIMIT, Verdict, channel, descriptor, framed, overridden, request, request_of, weighted,
};
pub use kubelet::project_volume;
pub use port::{free_address, free_port};
pub use process::{Process, Signal, program};
pub use ration::{
    Ration, RationBuilder, assign_ports, fixed_window, in_both_stores, per_user, ration_binary, run_ration,
};
pub use runtime::{Task, block_on};
pub use store::{Redis, RedisBuilder};
pub use tls_front::TlsFront;
pub use upstream::Upstream;
pub use wait::{PATIENCE, clear_of_the_hour, clear_of_window_turn, eventually, eventually_eq, within};
pub use web::{Http, Reply};
