//! What `deploy` holds for containers, run as far as it can be without a container engine.

mod chart;
mod cluster;
mod compose;
mod gateways;
mod install;
mod json;
mod pod;
mod shell;
