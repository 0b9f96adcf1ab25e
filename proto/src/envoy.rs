//! The parts of Envoy's API that a rate-limit service needs.

pub mod config {
    pub mod core {
        pub mod v3 {
            package!("envoy.config.core.v3");
        }
    }
}
pub mod extensions {
    pub mod common {
        pub mod ratelimit {
            pub mod v3 {
                package!("envoy.extensions.common.ratelimit.v3");
            }
        }
    }
}
pub mod service {
    pub mod discovery {
        pub mod v3 {
            package!("envoy.service.discovery.v3");
        }
    }
    pub mod rate_limit_quota {
        pub mod v3 {
            package!("envoy.service.rate_limit_quota.v3");
        }
    }
    pub mod ratelimit {
        pub mod v3 {
            package!("envoy.service.ratelimit.v3");
        }
    }
}
pub mod r#type {
    pub mod v3 {
        package!("envoy.r#type.v3");
    }
}

/// Envoy's quota service, with the types it uses, under one short name.
pub mod rlqs {
    pub use super::service::rate_limit_quota::v3::*;
    pub use super::r#type::v3::{RateLimitStrategy, TokenBucket, rate_limit_strategy};
}

/// Rules over xDS: the discovery service and the resources that it carries, which have no JSON form here.
pub mod xds {
    pub use super::config::core::v3::Node;
    pub use super::service::discovery::v3::*;

    include!(concat!(env!("OUT_DIR"), "/ratelimit.config.ratelimit.v3.rs"));

    /// The type URL of a [`RateLimitConfig`].
    pub const CONFIG_TYPE_URL: &str = "type.googleapis.com/ratelimit.config.ratelimit.v3.RateLimitConfig";
}
