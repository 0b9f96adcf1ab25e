//! Ration's API for operators, `ration.admin.v1`.

// Generated code finds `ration.v1` by the packages' nesting.
mod v1 {
    package!("ration.admin.v1");
}

pub use v1::*;
