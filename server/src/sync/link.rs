//! Which node serves each lane, and what to do when one gives an error.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{ErrorKind, ServerErrorKind};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::connection::Connection;
use super::node::Node;
use super::target::{Access, Address, Topology};
use super::{FLEET_LANE, StoreError, cluster, sentinel};

/// How long a lane waits to be given a node before it reports why it has none.
const ROUTE_WAIT: Duration = Duration::from_millis(500);

pub struct Link {
    access: Arc<Access>,
    is_cluster: bool,
    /// Each lane's node, once it is known.
    routes: watch::Sender<Vec<Option<Arc<Node>>>>,
    nodes: Mutex<HashMap<Address, Arc<Node>>>,
    /// Why the last search for nodes failed.
    problem: Mutex<Option<StoreError>>,
    /// Told when a lane may have moved.
    pub doubt: Notify,
}

impl Link {
    /// Adds to `tasks` those that keep the routes right.
    pub fn start(topology: Topology, access: Access, lanes: usize, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let link = Arc::new(Self {
            access: Arc::new(access),
            is_cluster: matches!(topology, Topology::Cluster(_)),
            routes: watch::Sender::new(vec![None; lanes]),
            nodes: Mutex::default(),
            problem: Mutex::default(),
            doubt: Notify::new(),
        });
        match topology {
            Topology::Single(address) => link.route(0, &address),
            Topology::Sentinel { name, sentinels, access } => sentinel::start(&link, name, sentinels, access, tasks),
            Topology::Cluster(seeds) => drop(tasks.spawn(cluster::follow(Arc::clone(&link), seeds))),
        }
        link
    }

    pub fn node_at(&self, address: &Address) -> Arc<Node> {
        Arc::clone(self.nodes.lock().entry(address.clone()).or_insert_with(|| Node::new(address.clone(), &self.access)))
    }

    /// Forgets every other node.
    pub fn keep_nodes(&self, addresses: &[Address]) {
        self.nodes.lock().retain(|address, _| addresses.contains(address));
    }

    pub fn route(&self, lane: usize, address: &Address) {
        let node = self.node_at(address);
        self.routes.send_modify(|routes| routes[lane] = Some(node));
    }

    pub fn set_problem(&self, problem: Option<StoreError>) {
        *self.problem.lock() = problem;
    }

    pub fn node(&self, lane: usize) -> Option<Arc<Node>> {
        self.routes.borrow()[lane].clone()
    }

    /// The nodes that hold counts, each once.
    pub fn primaries(&self) -> Result<Vec<Arc<Node>>, StoreError> {
        let routes: Option<Vec<_>> = self.routes.borrow().iter().cloned().collect();
        let nodes = routes.ok_or_else(|| self.unrouted())?.into_iter().map(|node| (node.address.clone(), node));
        Ok(nodes.collect::<HashMap<_, _>>().into_values().collect())
    }

    /// Whether windows are counted by this node's clock. The nodes of a cluster may disagree.
    pub fn keeps_time(&self, node: &Arc<Node>) -> bool {
        self.routes.borrow()[FLEET_LANE].as_ref().is_some_and(|keeper| Arc::ptr_eq(keeper, node))
    }

    fn unrouted(&self) -> StoreError {
        self.problem.lock().clone().unwrap_or(StoreError::NoPrimary)
    }

    pub async fn connection(&self, lane: usize) -> Result<(Arc<Node>, Connection), StoreError> {
        let mut node = self.node(lane);
        if node.is_none() {
            self.doubt.notify_one();
            let _ = timeout(ROUTE_WAIT, self.routes.subscribe().wait_for(|routes| routes[lane].is_some())).await;
            node = self.node(lane);
        }
        let node = node.ok_or_else(|| self.unrouted())?;
        let connection = node.connection().await.map_err(|error| {
            self.doubt.notify_one();
            node.explain(error)
        })?;
        Ok((node, connection))
    }

    /// Acts on a lane's error. The result is `Ok` if the lane is only moving, so that trying again
    /// in a moment may work.
    pub fn review(
        &self,
        lane: usize,
        node: &Node,
        connection: &Connection,
        error: StoreError,
    ) -> Result<(), StoreError> {
        use ServerErrorKind::{Ask, ClusterDown, CrossSlot, Moved, TryAgain};
        let StoreError::Redis(reply) = &error else { return self.give_up_on(node, connection, error) };
        match reply.kind() {
            ErrorKind::Server(Moved | CrossSlot) if !self.is_cluster => Err(StoreError::IsACluster),
            ErrorKind::Server(Moved) => {
                let named = reply.detail().and_then(|detail| detail.split_once(' ')?.1.rsplit_once(':'));
                if let Some((host, Ok(port))) = named.map(|(host, port)| (host, port.parse())) {
                    self.route(lane, &node.address.neighbour(host, port));
                }
                self.doubt.notify_one();
                Ok(())
            }
            // The slot is half moved. Its next owner would refuse any batch with a new key in it, so
            // following ASK gains nothing over waiting for MOVED.
            ErrorKind::Server(Ask | TryAgain) => Ok(()),
            ErrorKind::Server(ClusterDown) => {
                self.doubt.notify_one();
                Err(error.at(&node.address))
            }
            // On a new connection, keys deleted to make room would look lost, and be restored.
            _ if reply.code() == Some("OOM") => Err(error.at(&node.address)),
            _ => self.give_up_on(node, connection, error),
        }
    }

    /// Only a new connection finds a primary that has moved behind a name or a proxy.
    fn give_up_on(&self, node: &Node, connection: &Connection, error: StoreError) -> Result<(), StoreError> {
        node.discard(connection);
        self.doubt.notify_one();
        Err(node.explain(error))
    }
}
