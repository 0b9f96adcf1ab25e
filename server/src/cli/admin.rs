//! Commands that see and steer a running fleet.

use std::error::Error;
use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<ExitCode, Box<dyn Error>> {
        match self {}
    }
}
