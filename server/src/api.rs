//! The network interfaces. Wire types stop here.

pub mod debug;
pub mod envoy;
pub mod grpc;
pub mod health;
pub mod http;
pub mod listener;

use std::sync::Arc;

use crate::decision::Decider;
use health::Health;

/// What the interfaces share.
pub struct Api {
    pub decider: Arc<Decider>,
    pub health: Health,
    pub envoy: envoy::Options,
}
