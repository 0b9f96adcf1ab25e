//! Limits that an operator has set for single keys at run time.
