//! Configuration, compiled into an immutable matcher that is swapped whole on reload.
//!
//! A [`Source`] yields [`Files`], `yaml` reads those into the [`config`] types, and `compile` turns these into [`Rules`].

mod address;
mod compile;
pub mod config;
mod diagnostic;
mod domain;
mod normalize;
mod pattern;
mod response;
mod rule;
mod scale;
mod source;
mod stat_path;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::{BTreeSet, HashMap};

pub use config::json_schema;
pub use diagnostic::{ConfigError, Diagnostic, Warning};
pub use domain::{Domain, Match, Step};
pub use response::{Facts, Response};
pub use rule::{Penalty, Rule, RuleLimit, Scaled, Selector};
pub use source::{Files, Source};
pub use stat_path::sanitize_stat_path;
pub use yaml::read_yaml;

use self::config::Document;
use self::diagnostic::Warnings;
use crate::limiter::{OnStoreFailure, Overshoot};

/// Only the config adds to our tables, so callers cannot crowd them and the hash need not be keyed.
type FastHash = foldhash::fast::FixedState;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Lets several documents add to one domain.
    pub merge_domains: bool,
    /// For limits that do not set `max_overshoot`.
    pub overshoot: Overshoot,
    /// For limits that do not set `on_store_failure`.
    pub on_store_failure: OnStoreFailure,
}

#[derive(Debug, Default)]
pub struct Rules {
    /// Tells this configuration from others, for operators.
    pub version: String,
    domains: Vec<Domain>,
    by_name: HashMap<String, usize, FastHash>,
    modes: BTreeSet<String>,
}

impl Rules {
    /// All or nothing: the first error refuses the whole set.
    pub fn compile(files: &Files, options: &Options) -> Result<(Self, Vec<Warning>), ConfigError> {
        let mut warnings = Warnings::default();
        let documents = yaml::read(files, &mut warnings)?;
        compile::rules(documents, options, warnings)
    }

    /// Like [`Self::compile`], for configuration that does not come as YAML.
    pub fn from_documents(documents: Vec<Document>, options: &Options) -> Result<(Self, Vec<Warning>), ConfigError> {
        compile::rules(documents, options, Warnings::default())
    }

    fn new(domains: Vec<Domain>) -> Self {
        let by_name = domains.iter().enumerate().map(|(at, domain)| (domain.name.clone(), at)).collect();
        let limits = domains.iter().flat_map(Domain::rules).flat_map(|rule| &rule.limits);
        let modes = limits.filter_map(|limit| limit.mode.clone()).collect();
        Self { version: String::new(), domains, by_name, modes }
    }

    pub fn domain(&self, name: &str) -> Option<&Domain> {
        self.by_name.get(name).map(|&at| &self.domains[at])
    }

    /// In order of name.
    pub fn domains(&self) -> impl Iterator<Item = &Domain> {
        self.domains.iter()
    }

    /// How many nodes have a limit or are `unlimited`.
    pub fn rule_count(&self) -> usize {
        self.domains().flat_map(Domain::rules).filter(|rule| rule.has_rate_limit()).count()
    }

    /// Every mode that a limit names.
    pub fn modes(&self) -> &BTreeSet<String> {
        &self.modes
    }
}
