mod xds;

use std::path::PathBuf;

use super::parse::Switch;
use crate::reload::xds::{Options, ServerError};
use crate::rules::Source;

const DEFAULT_ROOT: &str = "/srv/runtime_data/current";
const DEFAULT_APP_DIRECTORY: &str = "config";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Rules")]
pub struct Config {
    /// A YAML file of rules, or a folder of them. Takes the place of the three runtime paths
    #[arg(long, short, env = "RATION_CONFIG", value_name = "PATH")]
    pub config: Option<PathBuf>,

    /// Whether rules come from files or from a control plane
    #[arg(long, env, value_enum, ignore_case = true, default_value = "FILE", value_name = "TYPE")]
    pub config_type: ConfigType,

    /// The first part of the rules' folder
    #[arg(long, env, default_value = DEFAULT_ROOT, value_name = "PATH")]
    pub runtime_root: String,

    /// The second part of the rules' folder
    #[arg(long, env, default_value = "", hide_default_value = true, value_name = "NAME")]
    pub runtime_subdirectory: String,

    /// The last part of the rules' folder
    #[arg(long, env, default_value = DEFAULT_APP_DIRECTORY, value_name = "NAME")]
    pub runtime_appdirectory: String,

    /// Skip files and folders whose names start with a dot. Always on with --config; names that start with two are always skipped
    #[arg(long, env, switch(false))]
    pub runtime_ignoredotfiles: bool,

    /// Let several files add to one domain
    #[arg(long, env, switch(false))]
    pub merge_domain_config: bool,

    /// Start even if the rules cannot be read yet; calls fail until they can
    #[arg(long, env, switch(false))]
    pub force_start_without_initial_config: bool,

    /// Report unhealthy while no domain is loaded
    #[arg(long, env, switch(false))]
    pub healthy_with_at_least_one_config_loaded: bool,

    /// Only redis. It is read so that another value stops start-up
    #[arg(long, env, value_parser = backend, value_name = "TYPE")]
    backend_type: Option<()>,

    #[command(flatten)]
    xds: xds::Xds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ConfigType {
    File,
    GrpcXdsSotw,
}

fn backend(text: &str) -> Result<(), &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "" | "redis" => Ok(()),
        "memcache" | "memcached" => Err("Ration cannot count in Memcached, which has no scripts to keep replicas \
             exact; remove BACKEND_TYPE and set REDIS_URL"),
        _ => Err("the only BACKEND_TYPE is redis"),
    }
}

impl Config {
    /// None if the rules come from files.
    pub fn xds(&self) -> Result<Option<Options>, ServerError> {
        (self.config_type == ConfigType::GrpcXdsSotw).then(|| self.xds.options()).transpose()
    }

    pub fn source(&self) -> Source {
        let parts = [&self.runtime_subdirectory, &self.runtime_appdirectory];
        let runtime = || {
            parts.iter().fold(PathBuf::from(&self.runtime_root), |path, part| path.join(part.trim_start_matches('/')))
        };
        let skip_dot_files = self.runtime_ignoredotfiles || self.config.is_some();
        Source { path: self.config.clone().unwrap_or_else(runtime), skip_dot_files }
    }

    /// Whether anyone has said where the rules are.
    pub fn is_given(&self) -> bool {
        let runtime = [&self.runtime_root, &self.runtime_subdirectory, &self.runtime_appdirectory];
        self.config.is_some() || runtime != [DEFAULT_ROOT, "", DEFAULT_APP_DIRECTORY]
    }
}
