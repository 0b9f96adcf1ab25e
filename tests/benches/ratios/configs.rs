//! The configs that scenarios run under.

use ration_tests::fixed_window;
use ration_tests::load::KEY;

/// A limit that no benchmark reaches.
pub const ROOM: u32 = 1_000_000_000;
const LEVELS: usize = 8;

pub fn roomy() -> String {
    fixed_window("bench", "user", ROOM.into(), "hour")
}

/// `keys` are further keys of the limit.
pub fn roomy_with(keys: &str) -> String {
    roomy().replace("{unit", &format!("{{{keys}, unit"))
}

/// A roomy bucket would be full again at once, and its counter freed. This one keeps each new key, as a window does.
pub fn slow_bucket() -> String {
    roomy_with("algorithm: token_bucket, burst: 100000").replace(&ROOM.to_string(), "1")
}

/// The roomy rule, and siblings for single values up to `count` rules.
pub fn rules(count: u32) -> String {
    let rule =
        |n| format!("- {{key: user, value: account-99-{n:09}, rate_limit: {{unit: hour, requests_per_unit: {n}}}}}\n");
    roomy() + &(1..count).map(rule).collect::<String>()
}

/// Roomy rules that each match in their own way. Number 0 comes last.
pub fn siblings(count: u32, matcher: fn(u32) -> String) -> String {
    domain((0..count).rev().map(|n| format!("{{key: user, {}, rate_limit: {}}}", matcher(n), limit("hour"))))
}

/// Every second level names its value.
pub fn deep() -> String {
    let leaf = format!("{{key: user, rate_limit: {}}}", limit("hour"));
    domain([(1..LEVELS).rev().fold(leaf, |below, level| {
        let value = if level % 2 == 1 { format!("value: part-{level}, ") } else { String::new() };
        format!("{{key: level{level}, {value}descriptors: [{below}]}}")
    })])
}

pub fn deep_descriptor() -> String {
    (1..LEVELS).map(|level| format!("level{level}=part-{level},")).collect::<String>() + "user=account-00-" + KEY
}

pub fn penalty() -> String {
    let limits = ["hour", "day"].map(limit).join(", ");
    domain([format!("{{key: user, rate_limits: [{limits}], penalty: {{denials: 5, lockout: 15m}}}}")])
}

fn limit(unit: &str) -> String {
    format!("{{unit: {unit}, requests_per_unit: {ROOM}}}")
}

fn domain(nodes: impl IntoIterator<Item = String>) -> String {
    nodes.into_iter().fold("domain: bench\ndescriptors:\n".into(), |config, node| config + "- " + &node + "\n")
}
