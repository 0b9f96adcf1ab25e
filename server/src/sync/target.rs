//! Where Redis is, and how to get in.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::keys::{Keys, TAGS};
use super::tls::Tls;

/// Where counts are shared.
pub struct Target {
    pub topology: Topology,
    /// For the nodes that hold data.
    pub access: Access,
    /// Goes before every key.
    pub prefix: String,
    /// How long Redis may take over a batch before calls stop waiting for it.
    pub patience: Duration,
    /// What to tell the operator about the settings, once there is a log.
    pub warnings: Vec<&'static str>,
}

pub enum Topology {
    Single(Address),
    Sentinel { name: String, sentinels: Vec<Address>, access: Access },
    Cluster(Vec<Address>),
}

impl Target {
    /// How many batches may be in flight at once.
    pub fn lanes(&self) -> usize {
        if matches!(self.topology, Topology::Cluster(_)) { TAGS.len() } else { 1 }
    }

    pub(super) fn keys(&self) -> Vec<Keys> {
        match self.lanes() {
            1 => vec![Keys::new(&self.prefix)],
            lanes => (0..lanes).map(|lane| Keys::tagged(&self.prefix, lane)).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

impl Address {
    /// A node that this one has named. An empty host means its own.
    pub(super) fn neighbour(&self, host: &str, port: u16) -> Self {
        match self {
            Self::Tcp(own, _) if host.is_empty() => Self::Tcp(own.clone(), port),
            _ => Self::Tcp(host.trim_matches(['[', ']']).to_owned(), port),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

#[derive(Clone)]
pub struct Access {
    pub login: Login,
    /// Overrides `login`. It is read for each new connection, so that it can rotate.
    pub login_file: Option<PathBuf>,
    pub database: i64,
    pub tls: Option<Tls>,
    /// The longest that connecting and logging in may take.
    pub timeout: Duration,
}

/// Has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
}

impl Login {
    /// Takes in `password` or `user:password`.
    pub fn with(self, secret: &str) -> Self {
        let (user, password) = secret.split_once(':').unwrap_or(("", secret));
        Self { user: (!user.is_empty()).then(|| user.to_owned()).or(self.user), password: Some(password.to_owned()) }
    }
}

/// Never repeats what the file holds.
#[derive(Clone, Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Pem(#[from] crate::tls::FileError),
    #[error("cannot use {} to log in to Redis: {cause}", path.display())]
    Login { path: PathBuf, cause: String },
}

impl FileError {
    pub(super) fn new(path: impl Into<PathBuf>, cause: impl ToString) -> Self {
        Self::Login { path: path.into(), cause: cause.to_string() }
    }
}

impl Access {
    /// The login and TLS settings as the files now give them. Blocks.
    pub fn read_files(&self) -> Result<(Login, Option<rustls::ClientConfig>), FileError> {
        let mut login = self.login.clone();
        if let Some(path) = &self.login_file {
            let text = std::fs::read_to_string(path).map_err(|error| FileError::new(path, error))?;
            login = match text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']) {
                "" => return Err(FileError::new(path, "it is empty")),
                secret if secret.contains('\n') => return Err(FileError::new(path, "it has more than one line")),
                secret => login.with(secret),
            };
        }
        Ok((login, self.tls.as_ref().map(Tls::read).transpose()?))
    }
}
