//! Redis with replicas, sentinels, and in a cluster.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use crate::{RationBuilder, Redis, RedisBuilder, eventually, free_port};

/// Sends its data to a new replica at once.
pub fn primary() -> RedisBuilder {
    Redis::builder().args(["--repl-diskless-sync-delay", "0"])
}

pub fn replica_of(primary: &Redis) -> Redis {
    let replica = self::primary().args(["--replicaof", "127.0.0.1", &primary.address.port().to_string()]).start();
    wait_until_in_sync(primary, &replica);
    replica
}

fn wait_until_in_sync(primary: &Redis, replica: &Redis) {
    eventually("the replica is in sync", || {
        replica.says("INFO", "master_link_status:up") && primary.says("INFO", "state=online")
    });
}

fn list(servers: &[Redis]) -> String {
    servers.iter().map(|server| server.address.to_string()).collect::<Vec<_>>().join(",")
}

/// A sentinel that watches the primary called `main`. `settings` are further `sentinel ... main` lines.
pub fn sentinel(port: u16, quorum: usize, settings: &[(&str, &str)]) -> RedisBuilder {
    let mut config = format!("sentinel monitor main 127.0.0.1 {port} {quorum}\n");
    settings.iter().for_each(|(name, value)| writeln!(config, "sentinel {name} main {value}").unwrap());
    Redis::builder().config(&config).args(["--sentinel"])
}

pub struct Sentinels(pub Vec<Redis>);

impl Sentinels {
    /// Three, which know each other and the primary's replica.
    pub fn start(primary: &Redis, down_after_millis: &str) -> Self {
        let settings = [("down-after-milliseconds", down_after_millis), ("failover-timeout", "4000")];
        let sentinels: Vec<_> = (0..3).map(|_| sentinel(primary.address.port(), 2, &settings).start()).collect();
        eventually("the sentinels have met", || sentinels.iter().all(|one| one.says("INFO", "slaves=1,sentinels=3")));
        eventually("the sentinels have heard from the replica", || {
            let replicas = |one: &Redis| one.query::<Vec<HashMap<String, String>>>(&["SENTINEL", "REPLICAS", "main"]);
            sentinels.iter().all(|one| replicas(one)[0]["master-link-status"] == "ok")
        });
        Self(sentinels)
    }

    pub fn serve(&self, builder: RationBuilder) -> RationBuilder {
        builder.env("REDIS_TYPE", "sentinel").env("REDIS_URL", format!("main,{}", list(&self.0)))
    }
}

pub struct Cluster {
    /// Three primaries with equal ranges of slots, then any replicas.
    pub nodes: Vec<Redis>,
}

impl Cluster {
    pub fn start() -> Self {
        Self::of(vec![primary(); 3], 60_000)
    }

    /// A fourth node becomes the replica of the first.
    pub fn of(builders: Vec<RedisBuilder>, node_timeout_millis: u32) -> Self {
        let mut nodes = Vec::<Redis>::new();
        let mut meetings = Vec::<String>::new();
        for (index, builder) in builders.into_iter().enumerate() {
            let (bus, timeout) = (free_port().to_string(), node_timeout_millis.to_string());
            let flags = ["--cluster-enabled", "yes", "--cluster-port", &bus, "--cluster-node-timeout", &timeout];
            let node = builder.args(flags).start();
            node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            if index < 3 {
                node.run(&format!("CLUSTER ADDSLOTSRANGE {} {}", index * 16_384 / 3, (index + 1) * 16_384 / 3 - 1));
            }
            meetings.iter().for_each(|meeting| node.run(meeting));
            meetings.push(format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.address.port()));
            nodes.push(node);
        }
        eventually("the cluster has formed", || nodes.iter().all(|node| node.says("CLUSTER INFO", "cluster_state:ok")));
        if let Some(replica) = nodes.get(3) {
            replica.run(&format!("CLUSTER REPLICATE {}", id(&nodes[0])));
            wait_until_in_sync(&nodes[0], replica);
            eventually("all know of the replica", || nodes.iter().all(|node| node.says("CLUSTER NODES", "slave")));
        }
        Self { nodes }
    }

    /// Names only one node, so that the others must be found.
    pub fn serve(&self, builder: RationBuilder) -> RationBuilder {
        builder.env("REDIS_TYPE", "cluster").env("REDIS_URL", list(&self.nodes[..1]))
    }

    /// The slots of a node that have keys.
    pub fn used_slots(&self, node: usize) -> BTreeSet<String> {
        let node = &self.nodes[node];
        let keys: Vec<String> = node.query(&["KEYS", "*#batch*"]);
        keys.iter().map(|key| node.query(&["CLUSTER", "KEYSLOT", key])).collect()
    }

    /// Moves a slot as `redis-cli --cluster reshard` does, and runs `midway` when some keys have gone.
    pub fn move_slot(&self, slot: &str, from: usize, to: usize, midway: impl FnOnce()) {
        let (source, target) = (&self.nodes[from], &self.nodes[to]);
        target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(source)));
        source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(target)));
        let move_some = || {
            let keys: Vec<String> = source.query(&["CLUSTER", "GETKEYSINSLOT", slot, "4"]);
            if !keys.is_empty() {
                source.run(&format!("MIGRATE 127.0.0.1 {}  0 10000 KEYS {}", target.address.port(), keys.join(" ")));
            }
            !keys.is_empty()
        };
        move_some();
        midway();
        while move_some() {}
        [target, source].iter().for_each(|node| node.run(&format!("CLUSTER SETSLOT {slot} NODE {}", id(target))));
    }
}

fn id(node: &Redis) -> String {
    node.query(&["CLUSTER", "MYID"])
}
