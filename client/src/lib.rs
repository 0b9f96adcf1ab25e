// The README's example needs axum.
#![cfg_attr(feature = "axum", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "axum"), doc = "The client of the Ration rate-limit service. Start at [`Client`].")]
#![warn(missing_docs)]

mod builder;
mod client;
mod decision;
mod envoy;
mod error;
mod hit;
#[cfg(feature = "layer")]
mod layer;
mod pacing;
mod reservation;
#[cfg(feature = "tls")]
mod tls;
mod trace;
mod transport;

pub use builder::Builder;
pub use client::{Client, OnFailure};
pub use decision::{Decision, Status, Verdict};
pub use error::{BuildError, Error};
pub use hit::{Descriptor, Hit};
pub use reservation::{Reservation, Settlement};
#[cfg(feature = "tls")]
pub use tls::Tls;
#[cfg(feature = "layer")]
pub use {
    ipnet::IpNet,
    layer::{Key, RateLimit, RateLimitLayer},
};
