//! The listeners: TLS, the Unix socket, their bounds under misbehaving clients, and the drain.

mod bursts;
mod connections;
mod drain;
mod envoy;
mod key_flood;
mod misbehaviour;
mod sizes;
mod tls;
mod unix;
mod wire;

use ration_tests::{Ration, RationBuilder, fixed_window};

const MIB: u64 = 1 << 20;
const LIMIT: u32 = 1_000_000;

fn shop() -> RationBuilder {
    Ration::builder().config(fixed_window("shop", "user", LIMIT.into(), "day"))
}

/// Denies every user with a body of `size` bytes.
fn denying_with_body(size: usize) -> RationBuilder {
    Ration::builder().config(format!(
        "{}response: {{body: {}}}",
        fixed_window("shop", "user", 0, "day"),
        "x".repeat(size)
    ))
}

/// Runs `abuse`, after which other callers must be served and memory must not have grown by `mebibytes`.
#[track_caller]
fn assert_withstands(ration: &Ration, mebibytes: u64, abuse: impl FnOnce()) {
    let mut bystander = wire::Wire::connect(ration.grpc);
    assert!(bystander.is_served());
    let before = ration.peak_bytes();
    abuse();
    assert!(bystander.is_served() && wire::Wire::connect(ration.grpc).is_served());
    let growth = (ration.peak_bytes() - before) / MIB;
    println!("memory grew by {growth} MiB");
    assert!(growth < mebibytes);
}
