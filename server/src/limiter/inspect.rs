//! Looks at and outdates counters, for operators.
