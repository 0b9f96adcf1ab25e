//! The targets of log events that are written whatever the level says.

/// The log target of the few events that an operator wants to see even at the level `warn`.
pub const LIFECYCLE: &str = "ration";
/// The log target of operators' changes, which are written at every level.
pub const AUDIT: &str = "ration::audit";
