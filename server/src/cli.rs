//! The `ration` command.

mod admin;
mod callers;
mod question;
mod validate;

use std::error::Error;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::settings::Settings;

/// A rate-limit service for Envoy and microservices. With no command, it serves.
#[derive(Debug, Parser)]
#[command(name = "ration", version, args_conflicts_with_subcommands = true, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Check rules without serving them
    Validate(validate::Validate),
    /// Print the JSON Schema of a rules file, for editors
    Schema,
    #[command(flatten)]
    Callers(callers::Command),
    #[command(flatten)]
    Admin(admin::Command),
}

pub fn main() -> ExitCode {
    run(crate::settings::parse_command()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> Result<ExitCode, Box<dyn Error>> {
    match cli.command {
        None => crate::serve::run(&cli.settings)?,
        Some(Command::Validate(validate)) => validate.run()?,
        Some(Command::Schema) => print(&crate::rules::json_schema())?,
        Some(Command::Callers(command)) => return command.run(),
        Some(Command::Admin(command)) => return command.run(),
    }
    Ok(ExitCode::SUCCESS)
}

/// Unlike `println!`, does not panic when the reader has gone.
fn print(text: &str) -> std::io::Result<()> {
    use std::io::{ErrorKind, Write};
    writeln!(std::io::stdout(), "{}", text.trim_end())
        .or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

fn block_on<T>(command: impl Future<Output = Result<T, Box<dyn Error>>>) -> Result<T, Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A name lookup cannot be cancelled, and must not hold the command past its timeout.
    runtime.shutdown_background();
    outcome
}
