//! `ration validate`.

use std::error::Error;
use std::path::PathBuf;

use crate::rules::{ConfigError, Options, Rules, Source, Warning};
use crate::settings::Switch;

#[derive(Debug, clap::Args)]
pub struct Validate {
    /// A YAML file of rules, or a folder of them
    path: PathBuf,

    /// Let several files add to one domain
    #[arg(long, env, switch(false))]
    merge_domain_config: bool,

    /// Fail on warnings too, and on a config with no rules
    #[arg(long)]
    strict: bool,
}

impl Validate {
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        let (rules, warnings) = load(self.path, self.merge_domain_config)?;
        warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        let is_empty = rules.rule_count() == 0 && !rules.domains().any(|domain| domain.deny_unmatched);
        if is_empty {
            eprintln!("warning: there are no rules, so nothing would be limited");
        }
        if self.strict && (is_empty || !warnings.is_empty()) {
            return Err("there are warnings, and --strict allows none".into());
        }
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        Ok(super::print(&format!(
            "valid: {}, {}",
            counted(rules.domains().count(), "domain"),
            counted(rules.rule_count(), "rule")
        ))?)
    }
}

/// Reads rules as a server given `--config` would.
pub fn load(path: PathBuf, merge_domains: bool) -> Result<(Rules, Vec<Warning>), ConfigError> {
    Rules::compile(&Source { path, skip_dot_files: true }.read()?, &Options { merge_domains, ..Options::default() })
}
