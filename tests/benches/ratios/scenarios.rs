//! Everything that is measured, with its target.

use ration_tests::fixed_window;

use crate::cost::{Cost, Ratio, Server, Traffic};
use crate::report::Report;
use crate::report::Target::{self, AtMost};
use crate::rig::Rig;
use crate::{client, exactness, scale};

pub const BARE: &str = "bare";

/// A limit that no benchmark reaches.
pub fn roomy() -> String {
    fixed_window("bench", "user", 1_000_000_000, "hour")
}

fn roomy_with(algorithm: &str) -> String {
    roomy().replace("{unit", &format!("{{algorithm: {algorithm}, unit"))
}

/// The roomy rule, and siblings for single values up to `count` rules.
pub fn rules(count: u32) -> String {
    let rule =
        |n| format!("- {{key: user, value: account-99-{n:09}, rate_limit: {{unit: hour, requests_per_unit: {n}}}}}\n");
    roomy() + &(1..count).map(rule).collect::<String>()
}

const BUSY: Cost = Cost {
    group: "core",
    name: "busy",
    about: "1,000 busy keys, with Redis",
    server: Server::WithRedis,
    config: |_| roomy(),
    descriptors: 1,
    traffic: Traffic::Uniform(1000),
    ratio: Ratio::To(BARE),
    target: AtMost(0.85),
    waited: AtMost(1.0),
};
const COLD: Cost = Cost { waited: Target::None, ..BUSY };
const POLICY: Cost = Cost { group: "policies", ratio: Ratio::To("busy"), target: AtMost(1.15), ..BUSY };
const WIDE: Cost = Cost { group: "scale", ratio: Ratio::EachDescriptorBeyond("busy"), target: AtMost(0.15), ..BUSY };
const MANY_KEYS: Cost = Cost { group: "scale", server: Server::InMemory, target: Target::None, ..BUSY };

#[rustfmt::skip]
pub const COSTS: &[Cost] = &[
    Cost { name: BARE, about: "tonic returning one fixed status", server: Server::Bare, ..BUSY },
    BUSY,
    Cost { name: "busy-memory", about: "1,000 busy keys, without Redis", server: Server::InMemory, ..BUSY },
    Cost { name: "denied", about: "one key far over a limit of 10, with Redis",
        config: |_| fixed_window("bench", "user", 10, "hour"), traffic: Traffic::Uniform(1), ..BUSY },
    Cost { name: "zipf", about: "Zipf over 1,000,000 keys, with Redis",
        traffic: Traffic::Zipf(1_000_000), target: AtMost(1.6), ..COLD },
    Cost { name: "new-keys", about: "every key new, with Redis",
        traffic: Traffic::AlwaysNew, target: AtMost(2.5), ..COLD },

    Cost { name: "sliding-window", about: "busy keys under a sliding window",
        config: |_| roomy_with("sliding_window"), ..POLICY },
    Cost { name: "token-bucket", about: "busy keys under a token bucket",
        config: |_| roomy_with("token_bucket"), ..POLICY },
    Cost { name: "rules-10", about: "busy keys in a config of ten rules",
        config: |_| rules(10), target: Target::None, ..POLICY },
    Cost { name: "rules-100k", about: "busy keys in a config of 100,000 rules",
        config: |rig| rules(rig.many(100_000)), ratio: Ratio::To("rules-10"), target: AtMost(1.2), ..POLICY },

    Cost { name: "descriptors-4", about: "four descriptors a call, on busy keys", descriptors: 4, ..WIDE },
    Cost { name: "descriptors-16", about: "sixteen descriptors a call, on busy keys", descriptors: 16, ..WIDE },
    Cost { name: "keys-100k", about: "100,000 keys hit evenly, without Redis",
        traffic: Traffic::Uniform(100_000), ..MANY_KEYS },
    Cost { name: "keys-1m", about: "1,000,000 keys hit evenly, without Redis",
        traffic: Traffic::Uniform(1_000_000), ratio: Ratio::To("keys-100k"), target: AtMost(1.3), ..MANY_KEYS },
    Cost { group: "scale", name: "zipf-10m", about: "Zipf over 10,000,000 keys, with Redis",
        traffic: Traffic::Zipf(10_000_000), ratio: Ratio::To("zipf"), target: AtMost(1.3), ..COLD },
];

/// A scenario that measures something other than CPU.
pub struct Check {
    pub group: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Rig, &mut Report),
}

#[rustfmt::skip]
pub const CHECKS: &[Check] = &[
    Check { group: "core", name: "memory", about: "resident bytes per counter with a 20-byte value", run: scale::memory },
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
    Check { group: "callers", name: "client", about: "the Rust client on busy keys, 32 calls in flight", run: client::measure },
];
