//! Keeps the rules in step with their files.
//!
//! The files are read and compared rather than watched, so a ConfigMap's swap of symlinks, an editor's
//! rename and a network file system all look alike.

use std::sync::Arc;
use std::time::Duration;

use tracing::{error, info, warn};

use crate::decision::Decider;
use crate::rules::{ConfigError, Files, Options, Rules, Source, Warning};
use crate::telemetry::LIFECYCLE;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A change must stand this long, so that a file is not loaded half written.
const SETTLING: Duration = Duration::from_millis(100);
/// How long decisions in flight are given to let go of the old rules.
const RELEASE: Duration = Duration::from_millis(500);

pub struct Reloader {
    source: Source,
    options: Options,
    decider: Arc<Decider>,
    /// What the last load read, or why it could not.
    seen: Option<Result<Files, ConfigError>>,
}

impl Reloader {
    pub fn new(source: Source, options: Options, decider: Arc<Decider>) -> Self {
        Self { source, options, decider, seen: None }
    }

    /// Loads the files as they are now. On failure the rules in force stay.
    pub fn load(&mut self) -> Result<(), ConfigError> {
        self.apply(self.source.read())
    }

    fn apply(&mut self, read: Result<Files, ConfigError>) -> Result<(), ConfigError> {
        let files = self.seen.insert(read).as_ref().map_err(Clone::clone)?;
        let (rules, warnings) = Rules::compile(files, &self.options)?;
        install(&self.decider, rules, &warnings);
        Ok(())
    }

    /// Reloads on every change, on a thread of its own so that a large config holds up no call.
    pub fn watch(mut self) -> std::io::Result<()> {
        let watch = move || {
            loop {
                std::thread::sleep(POLL_INTERVAL);
                if let Some(Err(error)) = self.settled_change().map(|read| self.apply(read)) {
                    error!("the configuration is invalid, so the rules in force stay: {error}");
                }
            }
        };
        std::thread::Builder::new().name("reload".into()).spawn(watch).map(drop)
    }

    fn settled_change(&self) -> Option<Result<Files, ConfigError>> {
        let first = self.source.read();
        if self.seen.as_ref() == Some(&first) {
            return None;
        }
        std::thread::sleep(SETTLING);
        Some(self.source.read()).filter(|second| *second == first)
    }
}

/// Puts compiled rules in force.
pub fn install(decider: &Decider, rules: Rules, warnings: &[Warning]) {
    warnings.iter().for_each(|warning| warn!("{warning}"));
    info!(target: LIFECYCLE, domains = rules.domains().count(), rules = rules.rule_count(), "configuration loaded");
    if let Some(old) = decider.replace_rules(rules) {
        // Freeing a large config takes a while, so it must not fall to the last call that used it.
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(RELEASE);
            drop(old);
        });
    }
}
