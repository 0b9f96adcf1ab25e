//! `ration.v1`, over gRPC and JSON, and the commands that call it.

mod batches;
mod checks;
mod commands;
mod json;
mod reflection;
mod reservations;
mod settling;
mod v1;
