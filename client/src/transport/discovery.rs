//! Looks the replicas up again and again, and keeps a task running for each.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::roster::Roster;
use super::{Dialer, replica};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest pause between lookups while no address is known.
const EAGER_INTERVAL: Duration = Duration::from_millis(500);

type Lookup = Pin<Box<dyn Future<Output = io::Result<Vec<SocketAddr>>> + Send>>;
pub(crate) type Resolver = Box<dyn Fn() -> Lookup + Send + Sync>;

pub(crate) struct Discovery {
    pub resolver: Resolver,
    pub interval: Duration,
    pub dialer: Arc<Dialer>,
}

impl Discovery {
    /// Runs until it is aborted, which ends the replicas' tasks too.
    pub(super) async fn run(self: Arc<Self>, roster: Arc<Roster>) {
        let mut tasks = JoinSet::new();
        let mut known = HashMap::<SocketAddr, AbortHandle>::new();
        let mut failing = false;
        loop {
            let found = self.look_up().await;
            match &found {
                Ok(addresses) => {
                    for &address in addresses {
                        let keep = || tasks.spawn(replica::keep(roster.seat(address), Arc::clone(&self.dialer)));
                        known.entry(address).or_insert_with(keep);
                    }
                    known.extract_if(|address, _| !addresses.contains(address)).for_each(|(_, task)| task.abort());
                    while tasks.try_join_next().is_some() {}
                }
                Err(reason) if !failing => warn!(service = %self.dialer.authority, known = known.len(), "{reason}"),
                Err(_) => {}
            }
            failing = found.is_err();
            roster.set_lookup_failure(found.err());
            sleep(if known.is_empty() { self.interval.min(EAGER_INTERVAL) } else { self.interval }).await;
        }
    }

    async fn look_up(&self) -> Result<HashSet<SocketAddr>, String> {
        match timeout(LOOKUP_TIMEOUT, (self.resolver)()).await {
            Ok(Ok(addresses)) if addresses.is_empty() => Err("the lookup found no replicas".into()),
            Ok(Ok(addresses)) => Ok(addresses.into_iter().collect()),
            Ok(Err(error)) => Err(format!("cannot look up the replicas: {error}")),
            Err(_) => Err(format!("cannot look up the replicas: no answer within {LOOKUP_TIMEOUT:?}")),
        }
    }
}
