//! The wire types of Ration, generated from its own `.proto` files.
//!
//! The `json` feature adds proto3 JSON, through `serde`.

mod entry;

pub use entry::Entry;
/// Protobuf's well-known types, as the messages here use them.
pub use pbjson_types as well_known;

/// The encoded `FileDescriptorSet` of every service here, for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Declares the module `v3`, or the one named, holding a generated package.
macro_rules! package {
    ($file:literal) => {
        package!(v3, $file);
    };
    ($module:ident, $file:literal) => {
        #[allow(clippy::all, clippy::use_self)]
        pub mod $module {
            include!(concat!(env!("OUT_DIR"), "/", $file, ".rs"));
            #[cfg(feature = "json")]
            include!(concat!(env!("OUT_DIR"), "/", $file, ".serde.rs"));
        }
    };
}

/// The parts of Envoy's API that a rate-limit service needs.
pub mod envoy {
    pub mod config {
        pub mod core {
            package!("envoy.config.core.v3");
        }
    }
    pub mod extensions {
        pub mod common {
            pub mod ratelimit {
                package!("envoy.extensions.common.ratelimit.v3");
            }
        }
    }
    pub mod service {
        pub mod ratelimit {
            package!("envoy.service.ratelimit.v3");
        }
    }
    pub mod r#type {
        package!("envoy.r#type.v3");
    }
}

/// Envoy's rate-limit service, with the types it uses, under one short name.
pub mod rls {
    pub use crate::envoy::config::core::v3::HeaderValue;
    pub use crate::envoy::extensions::common::ratelimit::v3::{
        RateLimitDescriptor, rate_limit_descriptor::RateLimitOverride,
    };
    pub use crate::envoy::service::ratelimit::v3::*;
    pub use crate::envoy::r#type::v3::RateLimitUnit;
}
