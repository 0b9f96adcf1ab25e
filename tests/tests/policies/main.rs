//! Each policy over gRPC: on one replica that counts in memory, and on two that share Redis.

mod algorithms;
mod answers;
mod fleet;
mod lockouts;
mod matching;
mod modes;
mod per_rule;
