//! The quota service, through real Envoys and through its own messages.

mod envoy;
mod streams;

use ration_tests::{Ration, RationBuilder};

/// Serves the example's rules.
fn example() -> RationBuilder {
    Ration::builder().config(include_str!("../../../deploy/examples/quota/rules.yaml"))
}
