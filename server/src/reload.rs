//! Keeps the rules in step with their files, or with a control plane through [`xds`].
//!
//! The files are read and compared rather than watched, so a ConfigMap's swap of symlinks, an editor's
//! rename and a network file system all look alike.

pub mod xds;

use std::hash::Hasher;
use std::sync::Arc;
use std::time::Duration;

use tracing::{error, info, warn};

use crate::decision::Decider;
use crate::log_target::LIFECYCLE;
use crate::rules::{ConfigError, Files, Options, Rules, Source, Warning};
use crate::telemetry::Telemetry;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A change must stand this long, so that a file is not loaded half written.
const SETTLING: Duration = Duration::from_millis(100);
/// How long decisions in flight are given to let go of the old rules.
const RELEASE: Duration = Duration::from_millis(500);

pub struct Reloader {
    source: Source,
    options: Options,
    installer: Installer,
    /// What the last load read, or why it could not.
    seen: Option<Result<Files, ConfigError>>,
}

impl Reloader {
    pub fn new(source: Source, options: Options, installer: Installer) -> Self {
        Self { source, options, installer, seen: None }
    }

    /// Loads the files as they are now. On failure the rules in force stay.
    pub fn load(&mut self) -> Result<(), ConfigError> {
        self.apply(self.source.read())
    }

    /// Leaves the files as they are now unloaded, and waits for a change.
    pub fn skip_present_state(&mut self) {
        self.seen = Some(self.source.read());
    }

    fn apply(&mut self, read: Result<Files, ConfigError>) -> Result<(), ConfigError> {
        let compiled = self
            .seen
            .insert(read)
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|files| Ok((Rules::compile(files, &self.options)?, version(files))));
        let ((rules, warnings), version) = compiled.inspect_err(|_| self.installer.telemetry.config_failed())?;
        if rules.domains().next().is_none() {
            warn!("{} holds no rules, so nothing is limited", self.source.path.display());
        }
        self.installer.install(rules, &warnings, &version);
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

/// A short digest of the files' contents, the same on every replica that has them.
fn version(files: &Files) -> String {
    let mut hasher = siphasher::sip::SipHasher13::new();
    files.iter().for_each(|(_, contents)| hasher.write(contents));
    format!("{:012x}", hasher.finish() >> 16)
}

/// Puts compiled rules in force, wherever they came from.
#[derive(Clone)]
pub struct Installer {
    pub decider: Arc<Decider>,
    pub telemetry: Arc<Telemetry>,
}

impl Installer {
    pub fn install(&self, mut rules: Rules, warnings: &[Warning], version: &str) {
        rules.version = version.to_owned();
        warnings.iter().for_each(|warning| warn!("{warning}"));
        self.telemetry.config_loaded(&rules);
        info!(target: LIFECYCLE, domains = rules.domains().count(), rules = rules.rule_count(), version, "configuration loaded");
        if let Some(old) = self.decider.replace_rules(rules) {
            // Freeing a large config takes a while, so it must not fall to the last call that used it.
            let _ = std::thread::Builder::new().spawn(move || {
                std::thread::sleep(RELEASE);
                drop(old);
            });
        }
    }
}
