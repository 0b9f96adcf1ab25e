//! Keeps each lane pointed at the cluster node that owns its slot.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::{FromRedisValue, Value};
use tokio::time::{sleep, timeout};

use super::StoreError;
use super::keys::{TAGS, slot_of};
use super::link::Link;
use super::target::Address;

/// The slot map is read this often when nothing is wrong, and at most this often when something is.
const CALM_INTERVAL: Duration = Duration::from_secs(10);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
/// Each time this passes without an answer, one more node is asked.
const HEAD_START: Duration = Duration::from_millis(100);

/// A range of slots, and its nodes with the primary first.
struct Shard {
    slots: std::ops::RangeInclusive<u16>,
    nodes: Vec<Address>,
}

pub async fn follow(link: Arc<Link>, seeds: Vec<Address>) {
    let mut known = seeds.clone();
    loop {
        // In a new order each time, so that a node with an outdated map is not believed for long.
        fastrand::shuffle(&mut known);
        let asked = (0..).zip(&known).map(|(turn, address)| Box::pin(ask(&link, address, HEAD_START * turn)));
        match select_ok(asked).await.map(|(shards, _)| shards) {
            Ok(shards) => {
                known.clone_from(&seeds);
                adopt(&link, &shards, &mut known);
            }
            Err(error) => link.set_problem(Some(error)),
        }
        sleep(SHORTEST_INTERVAL).await;
        let _ = timeout(CALM_INTERVAL, link.doubt.notified()).await;
    }
}

fn adopt(link: &Link, shards: &[Shard], known: &mut Vec<Address>) {
    for lane in 0..TAGS.len() {
        let owner = shards.iter().find(|shard| shard.slots.contains(&slot_of(lane)));
        if let Some(primary) = owner.and_then(|shard| shard.nodes.first()) {
            link.route(lane, primary);
        }
    }
    for address in shards.iter().flat_map(|shard| &shard.nodes) {
        if !known.contains(address) {
            known.push(address.clone());
        }
    }
    link.keep_nodes(known);
    link.set_problem(None);
}

async fn ask(link: &Link, address: &Address, delay: Duration) -> Result<Vec<Shard>, StoreError> {
    sleep(delay).await;
    let (map,): (Vec<Value>,) = link.node_at(address).query(redis::pipe().cmd("CLUSTER").arg("SLOTS")).await?;
    let shards: Vec<_> = map.iter().filter_map(|shard| read_shard(shard, address)).collect();
    if shards.is_empty() { Err(StoreError::NoPrimary.at(address)) } else { Ok(shards) }
}

fn read_shard(shard: &Value, source: &Address) -> Option<Shard> {
    let [first, last, nodes @ ..] = shard.as_sequence()? else { return None };
    let number = |value| u16::from_redis_value_ref(value).ok();
    let nodes = nodes.iter().map_while(|node| {
        let [host, port, ..] = node.as_sequence()? else { return None };
        let host = Option::<String>::from_redis_value_ref(host).ok()?.unwrap_or_default();
        Some(source.neighbour(&host, number(port)?))
    });
    Some(Shard { slots: number(first)?..=number(last)?, nodes: nodes.collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_without_a_host_is_on_the_host_that_was_asked() {
        let reply =
            b"*5\r\n:0\r\n:99\r\n*3\r\n$-1\r\n:7000\r\n+id\r\n*2\r\n$0\r\n\r\n:7001\r\n*2\r\n$3\r\n::1\r\n:7002\r\n";
        let shard = read_shard(&redis::parse_redis_value(reply).unwrap(), &Address::Tcp("seed".into(), 1)).unwrap();
        let nodes: Vec<_> = shard.nodes.iter().map(Address::to_string).collect();
        assert_eq!((shard.slots, nodes.join(" ").as_str()), (0..=99, "seed:7000 seed:7001 [::1]:7002"));
    }
}
