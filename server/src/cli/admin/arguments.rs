//! Arguments that several commands share.

use ration_proto::Entry;
use ration_proto::admin::Key;

use super::server::Server;
use crate::cli::question::entry;

#[derive(Debug, clap::Args)]
pub struct OneKey {
    domain: String,
    /// The key's entries, in order
    #[arg(required = true, value_parser = entry, value_name = "KEY=VALUE")]
    entries: Vec<Entry>,
    #[command(flatten)]
    pub server: Server,
}

impl OneKey {
    pub fn wire(&self) -> Key {
        Key { domain: self.domain.clone(), entries: self.entries.clone() }
    }
}

#[derive(Debug, clap::Args)]
pub struct InDomain {
    /// Only this domain
    #[arg(default_value = "", hide_default_value = true)]
    pub domain: String,
    #[command(flatten)]
    pub server: Server,
}
