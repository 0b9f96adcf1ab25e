//! Everything that is measured, with its target.

use ration_tests::fixed_window;
use ration_tests::load::{KEY, SHORT_KEY};

use crate::configs::{self, ROOM, roomy, roomy_with, rules};
use crate::cost::{Cost, Ratio, Traffic};
use crate::driver::Interface;
use crate::report::Report;
use crate::report::Target::{self, AtMost};
use crate::rig::{Rig, Server};
use crate::{client, exactness, scale, stalls};

const BUSY: Cost = Cost {
    group: "core",
    name: "busy",
    about: "1,000 busy keys, with Redis",
    server: Server::WithRedis,
    config: |_| roomy(),
    interface: Interface::Rls,
    connections: 4,
    descriptor: |index| format!("user=account-{index:02}-{KEY}"),
    descriptors: 1,
    traffic: Traffic::Uniform(1000),
    ratio: Ratio::To("bare"),
    target: AtMost(0.75),
    waited: AtMost(1.0),
};
pub const BARE: Cost = Cost { name: "bare", about: "tonic returning one fixed status", server: Server::Bare, ..BUSY };
const COLD: Cost = Cost { waited: Target::None, ..BUSY };
const POLICY: Cost = Cost { group: "policies", ratio: Ratio::To("busy"), target: AtMost(1.15), ..BUSY };
const WIDE: Cost = Cost { group: "scale", ratio: Ratio::EachDescriptorBeyond("busy"), target: AtMost(0.15), ..BUSY };
const MANY_KEYS: Cost = Cost {
    group: "scale",
    server: Server::InMemory,
    config: |_| fixed_window("bench", "user", ROOM.into(), "day"),
    target: Target::None,
    ..BUSY
};
const INTERFACE: Cost = Cost { group: "interfaces", target: Target::None, ..COLD };
const INPUT: Cost = Cost { group: "inputs", ..INTERFACE };
const NEW_KEYS: Cost =
    Cost { traffic: Traffic::AlwaysNew, ratio: Ratio::To("new-keys"), target: AtMost(1.15), ..INPUT };

#[rustfmt::skip]
pub const COSTS: &[Cost] = &[
    BARE,
    BUSY,
    Cost { name: "busy-memory", about: "1,000 busy keys, without Redis", server: Server::InMemory, ..BUSY },
    Cost { name: "denied", about: "one key far over a limit of 10, with Redis",
        config: |_| fixed_window("bench", "user", 10, "hour"), traffic: Traffic::Uniform(1), target: AtMost(0.85), ..BUSY },
    Cost { name: "zipf", about: "Zipf over 1,000,000 keys, with Redis",
        traffic: Traffic::Zipf(1_000_000), target: AtMost(1.4), ..COLD },
    Cost { name: "new-keys", about: "every key new, with Redis",
        traffic: Traffic::AlwaysNew, target: AtMost(2.2), ..COLD },

    Cost { name: "sliding-window", about: "busy keys under a sliding window",
        config: |_| roomy_with("algorithm: sliding_window"), ..POLICY },
    Cost { name: "token-bucket", about: "busy keys under a token bucket",
        config: |_| roomy_with("algorithm: token_bucket"), ..POLICY },
    Cost { name: "rules-10", about: "busy keys in a config of ten rules",
        config: |_| rules(10), ratio: Ratio::To("bare"), target: Target::None, ..POLICY },
    Cost { name: "rules-100k", about: "busy keys in a config of 100,000 rules",
        config: |rig| rules(rig.many(100_000)), ratio: Ratio::To("rules-10"), target: AtMost(1.2), ..POLICY },

    Cost { name: "descriptors-4", about: "four descriptors a call, on busy keys", descriptors: 4, ..WIDE },
    Cost { name: "descriptors-16", about: "sixteen descriptors a call, on busy keys", descriptors: 16, ..WIDE },
    Cost { name: "keys-100k", about: "100,000 keys hit evenly, without Redis",
        traffic: Traffic::Uniform(100_000), ..MANY_KEYS },
    Cost { name: "keys-1m", about: "1,000,000 keys hit evenly, without Redis",
        traffic: Traffic::Uniform(1_000_000), ratio: Ratio::To("keys-100k"), target: AtMost(1.3), ..MANY_KEYS },
    Cost { name: "keys-10m", about: "10,000,000 keys hit evenly, without Redis",
        traffic: Traffic::Uniform(10_000_000), ratio: Ratio::To("keys-1m"), target: AtMost(1.3), ..MANY_KEYS },
    Cost { group: "scale", name: "zipf-10m", about: "Zipf over 10,000,000 keys, with Redis",
        traffic: Traffic::Zipf(10_000_000), ratio: Ratio::To("zipf"), target: AtMost(1.3), ..COLD },

    Cost { name: "check", about: "one check a call on ration.v1", interface: Interface::Check, target: AtMost(1.0), ..INTERFACE },
    Cost { name: "check-tls", about: "one check a call on ration.v1, over TLS",
        interface: Interface::CheckOverTls, target: AtMost(1.3), ..INTERFACE },
    Cost { name: "batches", about: "100 checks a call on ration.v1",
        interface: Interface::CheckMany, descriptors: 100, traffic: Traffic::Uniform(10), ..INTERFACE },
    Cost { name: "json", about: "/json on 64 HTTP/1.1 connections", interface: Interface::Json, ..INTERFACE },
    Cost { name: "envoy", about: "requests through Envoy, which for bare calls bare tonic",
        interface: Interface::Envoy, ..INTERFACE },

    Cost { name: "deep", about: "busy keys eight levels down",
        config: |_| configs::deep(), descriptor: |_| configs::deep_descriptor(), ..INPUT },
    Cost { name: "patterns", about: "busy keys that fit the last of 100 patterns",
        config: |_| configs::siblings(100, |n| format!("value: 'account-{n:02}-*'")), ..INPUT },
    Cost { name: "regexes", about: "busy keys that fit the last of 50 regexes",
        config: |_| configs::siblings(50, |n| format!("regex: '[a-z]+-{n:02}-[0-9]+'")), ..INPUT },
    Cost { name: "cidrs", about: "busy addresses in 1,000 of 10,000 IPv6 ranges",
        config: |rig| configs::siblings(rig.many(10_000), |n| format!("cidr: '2001:db8:{n}::/48'")),
        descriptor: |_| format!("user=2001:db8:{SHORT_KEY}::1"), ..INPUT },
    Cost { name: "long-values", about: "busy keys of 2 KB",
        descriptor: |_| format!("user={}{KEY}", "x".repeat(2048 - KEY.len())), ..INPUT },
    Cost { name: "connections-1", about: "one connection of 128 calls in flight, for bare too", connections: 1, ..INPUT },
    Cost { name: "connections-1000", about: "1,000 connections of one call in flight, for bare too",
        connections: 1000, ..INPUT },
    Cost { name: "mostly-denied", about: "100,000 keys hit evenly, with a limit of 2",
        config: |_| fixed_window("bench", "user", 2, "day"), traffic: Traffic::Uniform(100_000), ..INPUT },
    Cost { name: "interval-bucket", about: "busy keys under a bucket refilled at intervals",
        config: |_| roomy_with("algorithm: token_bucket, refill: interval"), ..INPUT },
    Cost { name: "calendar", about: "busy keys under a calendar month",
        config: |_| roomy_with("time_zone: Europe/Paris").replace("hour", "month"), ..INPUT },
    Cost { name: "penalty", about: "busy keys under two limits and a penalty", config: |_| configs::penalty(), ..INPUT },
    Cost { name: "sliding-window-new", about: "every key new, under a sliding window",
        config: |_| roomy_with("algorithm: sliding_window"), ..NEW_KEYS },
    Cost { name: "token-bucket-new", about: "every key new, under a token bucket",
        config: |_| configs::slow_bucket(), ..NEW_KEYS },
    Cost { name: "replicas-3", about: "busy keys on three replicas", server: Server::Fleet(3), ..INPUT },
    Cost { name: "replicas-10", about: "busy keys on ten replicas", server: Server::Fleet(10), ..INPUT },
    Cost { name: "cluster", about: "busy keys, with Redis Cluster", server: Server::Cluster, ..INPUT },
    Cost { name: "cluster-zipf", about: "Zipf over 1,000,000 keys, with Redis Cluster",
        server: Server::Cluster, traffic: Traffic::Zipf(1_000_000), ..INPUT },
];

/// A scenario that measures something other than CPU.
pub struct Check {
    /// One, or several with commas between.
    pub group: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Rig, &mut Report),
}

#[rustfmt::skip]
pub const CHECKS: &[Check] = &[
    Check { group: "core,interfaces", name: "memory",
        about: "resident bytes per counter with a 20-byte value, and the admin listing", run: scale::memory },
    Check { group: "core", name: "burst", about: "three replicas under a burst", run: exactness::burst },
    Check { group: "core", name: "paced-20ms", about: "three replicas, 3,000 calls a second, 20 ms deadline",
        run: exactness::paced_in_a_hurry },
    Check { group: "core", name: "burst-20ms", about: "three replicas under a burst, 20 ms deadline",
        run: exactness::burst_in_a_hurry },
    Check { group: "core", name: "per-second", about: "three replicas, 10,000 a second under double that load",
        run: exactness::per_second },
    Check { group: "core", name: "unbounded", about: "three replicas with unbounded overshoot", run: exactness::unbounded },
    Check { group: "policies", name: "load-time", about: "a config of 100,000 rules", run: scale::load_time },
    Check { group: "scale", name: "latency", about: "busy keys at 10,000 calls a second, with Redis", run: scale::latency },
    Check { group: "scale", name: "redis-work", about: "one busy key at two rates", run: scale::redis_work },
    Check { group: "scale", name: "stalls", run: stalls::measure,
        about: "10,000 calls a second through a reload, a window's turn and the sweep of a million keys" },
    Check { group: "interfaces", name: "reload", about: "a change to a config of 100,000 rules", run: scale::reload_time },
    Check { group: "interfaces", name: "client", about: "the Rust client on busy keys, 32 calls in flight", run: client::measure },
];
