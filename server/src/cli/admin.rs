//! Commands that see and steer a running fleet.

mod server;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use ration_proto::admin::SetModeRequest;

use crate::settings::parse;
use server::Server;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Switch a mode on or off for the whole fleet
    Mode {
        #[arg(value_parser = ["on", "off"])]
        state: String,
        name: String,
        /// Switch it off again after this long
        #[arg(long = "for", value_parser = parse::duration, value_name = "TIME")]
        time: Option<Duration>,
        #[command(flatten)]
        server: Server,
    },
}

impl Command {
    pub fn run(self) -> Result<ExitCode, Box<dyn Error>> {
        match self {
            Self::Mode { state, name, time, server } => {
                let request = SetModeRequest { name, on: state == "on", duration: time.map(Into::into) };
                server.change(async |mut admin| admin.set_mode(request).await)
            }
        }
    }
}
