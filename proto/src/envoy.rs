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
