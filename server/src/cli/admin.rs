//! Commands that see and steer a running fleet.

mod arguments;
mod report;
mod server;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use ration_proto::admin::*;
use ration_proto::v1::{CheckRequest, Descriptor};
use tonic::{Response, Status};

use super::block_on;
use super::question::{Question, entry};
use super::validate::load;
use crate::admin::explain_offline;
use crate::settings::{Switch, parse};
use arguments::{InDomain, OneKey};
use server::{Client, Server};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Say which rules a request matches and how its counters stand, or why it matches none
    Explain {
        #[command(flatten)]
        question: Question,
        /// Explain by these rules, a file or a folder, without a server
        #[arg(long, value_name = "PATH")]
        config: Option<PathBuf>,
        /// With --config, let several files add to one domain
        #[arg(long, env, switch(false))]
        merge_domain_config: bool,
        #[command(flatten)]
        server: Server,
    },
    /// Show a replica's health and totals
    Status(Server),
    /// List the rules in force
    Rules(InDomain),
    /// List descriptors that lately matched no rule on a replica
    Unmatched(InDomain),
    /// List the keys that spent most and were denied most on a replica
    Top {
        /// How many keys of each kind
        #[arg(long, default_value_t = 10, value_name = "N")]
        most: u32,
        #[command(flatten)]
        scope: InDomain,
    },
    /// Show one key's counters, or list a domain's highest
    Counters {
        domain: String,
        /// The key's entries, in order
        #[arg(value_parser = entry, value_name = "KEY=VALUE")]
        entries: Vec<ration_proto::Entry>,
        /// List only names that go on like this after the domain, such as user=al
        #[arg(long, conflicts_with = "entries", value_name = "TEXT")]
        prefix: Option<String>,
        /// How many to list
        #[arg(long, default_value_t = 100, value_name = "N")]
        most: u32,
        #[command(flatten)]
        server: Server,
    },
    /// Empty a key's counters and lift its lockout, for the whole fleet
    Reset(OneKey),
    /// Lift a key's lockout and keep its counts
    Unlock(OneKey),
    /// Give one key its own limit for a time
    #[command(subcommand)]
    Override(OverrideCommand),
    /// Switch a mode for the whole fleet
    #[command(subcommand)]
    Mode(ModeCommand),
}

#[derive(Debug, clap::Subcommand)]
pub enum OverrideCommand {
    /// Set a key's limit
    Set {
        /// The new requests_per_unit; 0 blocks the key
        #[arg(long, value_name = "N")]
        to: u32,
        /// How long it holds
        #[arg(long = "for", value_parser = parse::duration, value_name = "TIME")]
        time: Duration,
        /// The limit's name, unit or window, if the rule has several
        #[arg(long, value_name = "WHICH")]
        limit: Option<String>,
        #[command(flatten)]
        key: OneKey,
    },
    /// End a key's overrides
    Clear {
        /// Only the override of this window, as `override list` shows it
        #[arg(long)]
        window: Option<String>,
        #[command(flatten)]
        key: OneKey,
    },
    /// List the overrides in force
    List(InDomain),
}

#[derive(Debug, clap::Subcommand)]
pub enum ModeCommand {
    /// Put the limits of a mode in force
    On {
        name: String,
        /// Switch it off again after this long
        #[arg(long = "for", value_parser = parse::duration, value_name = "TIME")]
        time: Option<Duration>,
        #[command(flatten)]
        server: Server,
    },
    /// Take them out of force
    Off {
        name: String,
        #[command(flatten)]
        server: Server,
    },
    /// List the modes, and which are on
    List(Server),
}

impl Command {
    pub fn run(self) -> Result<ExitCode, Box<dyn Error>> {
        match self {
            Self::Explain { question, config: Some(path), merge_domain_config, server } => {
                let (rules, _) = load(path, merge_domain_config)?;
                let explained = async {
                    Ok(explain_offline(rules, question.request()).await.map_err(|error| error.message().to_owned())?)
                };
                server.show(&block_on(explained)?, report::explanations)
            }
            Self::Explain { question, server, .. } => {
                let request = question.request();
                server.ask(async |mut admin| admin.explain(request).await, report::explanations)
            }
            Self::Status(server) => {
                server.ask(async |mut admin| admin.get_status(GetStatusRequest {}).await, report::status)
            }
            Self::Rules(InDomain { domain, server }) => {
                server.ask(async |mut admin| admin.list_rules(ListRulesRequest { domain }).await, report::rules)
            }
            Self::Unmatched(InDomain { domain, server }) => server
                .ask(async |mut admin| admin.list_unmatched(ListUnmatchedRequest { domain }).await, report::unmatched),
            Self::Top { most, scope: InDomain { domain, server } } => server
                .ask(async |mut admin| admin.list_top_keys(ListTopKeysRequest { domain, most }).await, report::top),
            Self::Counters { domain, entries, prefix, most, server } if entries.is_empty() => {
                let request = ListCountersRequest { domain, prefix: prefix.unwrap_or_default(), most };
                server.ask(async |mut admin| admin.list_counters(request).await, report::counters)
            }
            Self::Counters { domain, entries, server, .. } => {
                server.ask(async |mut admin| admin.get_counters(Key { domain, entries }).await, report::counters)
            }
            Self::Reset(key) => key.free(async |admin| admin.reset_counters(key.wire()).await),
            Self::Unlock(key) => key.free(async |admin| admin.lift_lockout(key.wire()).await),
            Self::Override(command) => command.run(),
            Self::Mode(command) => command.run(),
        }
    }
}

impl OneKey {
    /// Makes a change that may be meant to unblock the key, and says so if something still denies it.
    fn free(
        &self,
        change: impl AsyncFnOnce(&mut Client) -> Result<Response<Change>, Status>,
    ) -> Result<ExitCode, Box<dyn Error>> {
        self.server.change(async |mut admin| {
            let (made, Key { domain, entries }) = (change(&mut admin).await?, self.wire());
            let request = CheckRequest { domain, descriptors: vec![Descriptor { entries, cost: None }], cost: None };
            // The change stands whether or not this can be asked.
            let explained =
                admin.explain(request).await.into_iter().flat_map(|answer| answer.into_inner().explanations);
            explained.filter(|found| found.over).for_each(|found| eprintln!("note: the key is now {}", found.outcome));
            Ok(made)
        })
    }
}

impl OverrideCommand {
    fn run(self) -> Result<ExitCode, Box<dyn Error>> {
        match self {
            Self::Set { to, time, limit, key } => {
                let request = SetOverrideRequest {
                    key: Some(key.wire()),
                    limit: limit.unwrap_or_default(),
                    requests_per_unit: Some(to),
                    duration: Some(time.into()),
                };
                key.free(async |admin| admin.set_override(request).await)
            }
            Self::Clear { window, key } => {
                let request = ClearOverrideRequest { key: Some(key.wire()), window: window.unwrap_or_default() };
                key.server.change(async |mut admin| admin.clear_override(request).await)
            }
            Self::List(InDomain { domain, server }) => server
                .ask(async |mut admin| admin.list_overrides(ListOverridesRequest { domain }).await, report::overrides),
        }
    }
}

impl ModeCommand {
    fn run(self) -> Result<ExitCode, Box<dyn Error>> {
        let (request, server) = match self {
            Self::On { name, time, server } => {
                (SetModeRequest { name, on: true, duration: time.map(Into::into) }, server)
            }
            Self::Off { name, server } => (SetModeRequest { name, on: false, duration: None }, server),
            Self::List(server) => {
                return server.ask(async |mut admin| admin.list_modes(ListModesRequest {}).await, report::modes);
            }
        };
        server.change(async |mut admin| admin.set_mode(request).await)
    }
}
