//! Follows the primary that the sentinels name. They are asked all the time, because a primary that
//! has been replaced goes on accepting writes until it hears of it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::{info, warn};

use super::StoreError;
use super::link::Link;
use super::node::Node;
use super::target::{Access, Address};
use crate::log_target::LIFECYCLE;

const INTERVAL: Duration = Duration::from_millis(200);
/// After this long without an answer from the primary, any sentinel's word will do: epochs start
/// again when the sentinels are deployed afresh.
const SILENT_PRIMARY: Duration = Duration::from_secs(2);

struct Watch {
    link: Arc<Link>,
    name: String,
    /// The configuration epoch of the primary in use. Each failover raises it.
    epoch: Mutex<u64>,
}

pub fn start(link: &Arc<Link>, name: String, sentinels: Vec<Address>, access: Access, tasks: &mut JoinSet<()>) {
    let (watch, access) = (Arc::new(Watch { link: Arc::clone(link), name, epoch: Mutex::new(0) }), Arc::new(access));
    for address in sentinels {
        tasks.spawn(Arc::clone(&watch).follow(Node::new(address, &access)));
    }
}

impl Watch {
    async fn follow(self: Arc<Self>, sentinel: Arc<Node>) {
        let mut is_failing = false;
        loop {
            let answer = self.ask(&sentinel).await;
            let was_failing = std::mem::replace(&mut is_failing, answer.is_err());
            match answer {
                Ok((epoch, primary)) => self.consider(epoch, primary),
                Err(error) => {
                    if !was_failing {
                        warn!(%error, name = self.name, "a sentinel does not name the primary");
                    }
                    self.link.set_problem(Some(error));
                }
            }
            sleep(INTERVAL).await;
        }
    }

    async fn ask(&self, sentinel: &Node) -> Result<(u64, Address), StoreError> {
        // During a failover the first has the new epoch, but only the second has the new address.
        let mut questions = redis::pipe();
        for question in ["MASTER", "GET-MASTER-ADDR-BY-NAME"] {
            questions.cmd("SENTINEL").arg(question).arg(&self.name);
        }
        let (state, (host, port)): (HashMap<String, String>, (String, u16)) = sentinel.query(&questions).await?;
        let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0);
        Ok((epoch, sentinel.address.neighbour(&host, port)))
    }

    /// A sentinel that has missed a failover must not lead back to the old primary.
    fn consider(&self, epoch: u64, primary: Address) {
        let mut known = self.epoch.lock();
        match self.link.node(0) {
            Some(node) if node.address == primary => *known = epoch.max(*known),
            Some(node) if epoch <= *known && node.silence() < SILENT_PRIMARY => {}
            _ => {
                info!(target: LIFECYCLE, %primary, epoch, "using the primary that a sentinel names");
                *known = epoch;
                self.link.route(0, &primary);
                self.link.keep_nodes(&[primary]);
            }
        }
    }
}
