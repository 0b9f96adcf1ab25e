//! Commands that call a running server.

use std::error::Error;
use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<ExitCode, Box<dyn Error>> {
        match self {}
    }
}
