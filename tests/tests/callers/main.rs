//! `ration.v1`, over gRPC and JSON, and the commands that call it.

mod batches;
mod checks;
mod common;
mod json;
mod reservations;
mod settling;
