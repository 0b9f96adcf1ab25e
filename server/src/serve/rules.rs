//! Loads the first rules, and keeps them current.

use tracing::{info, warn};

use crate::log_target::LIFECYCLE;
use crate::reload::{Installer, Reloader, xds};
use crate::rules::{self, ConfigError, Rules};
use crate::settings::Settings;

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("cannot watch the rules: {0}")]
    Watch(#[from] std::io::Error),
    #[error("cannot use the xDS server: {0}")]
    Xds(#[from] xds::ServerError),
}

pub(super) async fn start(settings: &Settings, installer: Installer) -> Result<(), RulesError> {
    let options = rules::Options {
        merge_domains: settings.config.merge_domain_config,
        overshoot: settings.counting.max_overshoot,
        on_store_failure: settings.counting.on_store_failure,
    };
    let Some(xds) = settings.config.xds()? else { return follow_files(settings, options, installer) };
    if let Some(path) = &settings.config.config {
        warn!("CONFIG_TYPE takes the rules from the xDS server, so {} is not read", path.display());
    }
    let first_attempt = xds::Client::new(xds, options, installer)?.start();
    if !settings.config.force_start_without_initial_config {
        info!(target: LIFECYCLE, "waiting for rules from the xDS server");
        first_attempt.await;
    }
    Ok(())
}

fn follow_files(settings: &Settings, options: rules::Options, installer: Installer) -> Result<(), RulesError> {
    let source = settings.config.source();
    let is_absent = !source.path.exists();
    let mut reloader = Reloader::new(source, options, installer.clone());
    if is_absent && !settings.config.is_given() {
        warn!("no rules are configured, so nothing is limited; give them with --config PATH");
        installer.decider.replace_rules(Rules::default());
        reloader.skip_present_state();
    } else {
        match reloader.load() {
            Err(error) if is_absent && settings.config.force_start_without_initial_config => {
                warn!("waiting for rules: {error}")
            }
            loaded => loaded?,
        }
    }
    Ok(reloader.watch()?)
}
