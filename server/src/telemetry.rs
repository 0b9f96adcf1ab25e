//! What the server says about itself.

pub mod logs;

/// The log target of the few events that an operator wants to see even at the level `warn`.
pub const LIFECYCLE: &str = "ration";
