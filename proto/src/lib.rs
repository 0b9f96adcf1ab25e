//! The wire types of Ration, generated from its own `.proto` files.
//!
//! The `json` feature adds proto3 JSON, through `serde`.

// Generated code is not ours to tidy.
#![allow(clippy::all, clippy::use_self)]

mod entry;

pub use entry::Entry;
/// Protobuf's well-known types, as the messages here use them.
pub use pbjson_types as well_known;

/// The encoded `FileDescriptorSet` of every service here, for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Fills a module with a generated package.
macro_rules! package {
    ($file:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $file, ".rs"));
        #[cfg(feature = "json")]
        include!(concat!(env!("OUT_DIR"), "/", $file, ".serde.rs"));
    };
}

pub mod admin;
pub mod envoy;
pub mod v1;

/// Envoy's rate-limit service, with the types it uses, under one short name.
pub mod rls {
    pub use crate::envoy::config::core::v3::HeaderValue;
    pub use crate::envoy::extensions::common::ratelimit::v3::{
        RateLimitDescriptor, rate_limit_descriptor::RateLimitOverride,
    };
    pub use crate::envoy::service::ratelimit::v3::*;
    pub use crate::envoy::r#type::v3::RateLimitUnit;
}
