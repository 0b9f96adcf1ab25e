#[derive(Debug, clap::Args)]
pub struct Admin {}
