#[derive(Debug, clap::Args)]
pub struct Telemetry {}
