//! Commands that call a running server.

mod bench;
mod check;
mod server;

use std::error::Error;
use std::process::ExitCode;

use clap::CommandFactory;

use super::block_on;

/// Exit codes. 2 is clap's, for a wrong command line.
const DENIED: u8 = 1;
const FAILED: u8 = 3;

type Outcome = Result<ExitCode, Box<dyn Error>>;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Ask a running server whether a request may go ahead
    Check(check::Check),
    /// Load a running server with checks, and measure its latency
    Bench(bench::Bench),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self) -> Outcome {
        let outcome = match self {
            Self::Check(check) => block_on(check.run()),
            Self::Bench(bench) => block_on(bench.run()),
            Self::Completions { shell } => return print_completions(shell),
        };
        // The usual code of a failure would read as a denial.
        Ok(outcome.unwrap_or_else(|error| {
            eprintln!("error: {error}");
            FAILED.into()
        }))
    }
}

fn print_completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut super::Cli::command(), "ration", &mut script);
    super::print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
