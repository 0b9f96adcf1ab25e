//! End-to-end tests, a module for each topic. They share one executable so that it links once.

mod charging;
mod common;
mod conformance;
mod envoy;
mod fleet;
mod framing;
mod grpc_services;
mod json_api;
mod matching;
mod reload;
mod request_fields;
mod shutdown;
