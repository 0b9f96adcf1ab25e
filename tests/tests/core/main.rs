//! The main job: Envoy's API, the config, reloads and shutdown.

mod charging;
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
