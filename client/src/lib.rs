//! The client of the Ration rate-limit service.

#![warn(missing_docs)]

mod builder;
mod client;
mod decision;
mod envoy;
mod error;
mod hit;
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
