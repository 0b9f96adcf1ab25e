//! The config as written. These doc comments are what editors show, through the JSON Schema.

mod located;
mod response;
mod schema;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

pub use self::located::At;
pub(super) use self::located::LOCATED;
pub use self::response::{Header, ResetFormat, ResponseConfig};
pub use self::schema::json_schema;
pub(super) use self::schema::places_of;
use self::schema::{FailurePolicy, Margin, OneOrMany, Text, UnitName};

/// One YAML document, or one resource of a control plane.
#[derive(Debug)]
pub struct Document {
    /// Names it in messages.
    pub file: Arc<str>,
    pub config: At<DomainConfig>,
}

/// The rules of one domain.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "the top level", extend("required" = ["domain"]))]
pub struct DomainConfig {
    /// Compared exactly with a request's domain.
    #[schemars(with = "Text")]
    pub domain: At<String>,
    /// The nodes that a descriptor's first entry is matched against.
    pub descriptors: Vec<At<NodeConfig>>,
    /// What happens to a descriptor that matches no rule. The default is `allow`.
    pub unmatched: Option<At<Unmatched>>,
    /// What the end client sees, unless a rule says otherwise.
    pub response: Option<At<ResponseConfig>>,
    /// Not read: a place to define YAML anchors.
    #[schemars(with = "Value")]
    pub metadata: IgnoredAny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unmatched {
    Allow,
    Deny,
}

/// Matches one entry of a descriptor.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "a descriptor", extend("required" = ["key"]))]
pub struct NodeConfig {
    /// The entry's key.
    #[schemars(with = "Text")]
    pub key: String,
    /// The entry's value, where `*` stands for any run of bytes. Without it, every value matches and is counted apart.
    #[schemars(with = "Option<Text>")]
    pub value: String,
    /// In place of `value`: the IPv4 or IPv6 ranges that the entry's address must be in.
    #[schemars(with = "OneOrMany<String>")]
    pub cidr: Option<At<Vec<At<String>>>>,
    /// In place of `value`: a regular expression that must cover the whole value.
    #[schemars(with = "Text")]
    pub regex: Option<At<String>>,
    /// Evens out the value before matching and counting, for every sibling with this key.
    #[schemars(with = "Option<OneOrMany<Normalization>>")]
    pub normalize: Option<At<Vec<Normalization>>>,
    /// With `cidr`: whether each address (the default) or each range has a counter.
    pub count_per: Option<At<CountPer>>,
    /// Counts IPv4 addresses that share this many leading bits together.
    #[schemars(range(max = 32))]
    pub ipv4_prefix: Option<At<u32>>,
    /// Counts IPv6 addresses that share this many leading bits together, usually 64.
    #[schemars(range(max = 128))]
    pub ipv6_prefix: Option<At<u32>>,
    /// All values that fit this `*` pattern or `regex` share counters.
    pub share_threshold: At<bool>,
    /// The limit of a descriptor that ends here. A node with none is exempt.
    pub rate_limit: Option<Box<At<LimitConfig>>>,
    /// Several limits, all of which must pass.
    pub rate_limits: Vec<At<LimitConfig>>,
    /// For each of this node's limits that does not set its own.
    #[schemars(with = "Option<Margin>")]
    pub max_overshoot: Option<At<String>>,
    /// For each of this node's limits that does not set its own.
    #[schemars(with = "Option<FailurePolicy>")]
    pub on_store_failure: Option<At<String>>,
    /// For each of this node's limits that does not set its own.
    pub charge_denied: Option<At<bool>>,
    /// Locks a key out after repeated denials.
    pub penalty: Option<Box<At<PenaltyConfig>>>,
    /// What the end client sees. Each key overrides the domain's.
    pub response: Option<Box<At<ResponseConfig>>>,
    /// Count and report, but never deny.
    pub shadow_mode: bool,
    /// Deny only when every quota rule of the request is spent.
    pub quota_mode: bool,
    /// Puts the request's values in this rule's metric names, at every level.
    pub detailed_metric: bool,
    /// Puts the request's value for this level in metric names.
    pub value_to_metric: bool,
    /// Returned to Envoy as dynamic metadata.
    pub metadata: Option<Map<String, Value>>,
    /// The nodes that the next entry is matched against. They inherit nothing.
    pub descriptors: Vec<At<Self>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Normalization {
    /// Ignore letter case.
    Lowercase,
    /// Drop surrounding white space.
    Trim,
    /// Give each IP address one spelling, without a port.
    Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CountPer {
    Address,
    Range,
}

/// How many hits are admitted in how long.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "a `rate_limit`")]
pub struct LimitConfig {
    /// The window, or the period in which a bucket gains `requests_per_unit`.
    #[schemars(with = "Option<UnitName>")]
    pub unit: Option<At<String>>,
    /// Makes the window this many units long.
    #[schemars(range(min = 1))]
    pub unit_multiplier: Option<At<u32>>,
    /// Hits admitted in each window. 0 denies everything.
    pub requests_per_unit: Option<u32>,
    /// Always allow, and count nothing.
    pub unlimited: bool,
    /// Reported with the limit, and the target of `replaces`.
    #[schemars(with = "Option<Text>")]
    pub name: String,
    /// Limits that do not apply to a request that also matches this one.
    pub replaces: Vec<At<ReplacesConfig>>,
    /// The default is `fixed_window`.
    pub algorithm: Option<At<Algorithm>>,
    /// How many tokens a bucket holds. The default is `requests_per_unit`.
    pub burst: Option<At<u32>>,
    /// How a bucket gains tokens. The default is `greedy`.
    pub refill: Option<At<RefillStyle>>,
    /// Makes days, weeks, months and years follow this zone's calendar, such as `UTC` or `Europe/Paris`.
    pub time_zone: Option<At<String>>,
    /// Applies the limit only while this mode is on.
    pub mode: Option<At<String>>,
    /// Past the limit, tell the upstream instead of denying.
    pub soft: Option<At<SoftConfig>>,
    /// Scales the limit by other entries of the descriptor, in order.
    pub scale: Option<At<Vec<At<ScaleConfig>>>>,
    /// How far past the limit the fleet may go so that calls need not wait for Redis.
    #[schemars(with = "Option<Margin>")]
    pub max_overshoot: Option<At<String>>,
    /// What to do while Redis does not answer. A number is a limit for each replica.
    #[schemars(with = "Option<FailurePolicy>")]
    pub on_store_failure: Option<At<String>>,
    /// Whether denied requests count too.
    pub charge_denied: Option<At<bool>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "an item of `replaces`", extend("required" = ["name"]))]
pub struct ReplacesConfig {
    /// The `name` of the limit to cancel.
    #[schemars(with = "Text")]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    /// The count starts again with each window.
    FixedWindow,
    /// At most the limit in any span of the window's length.
    SlidingWindow,
    /// Starts with `burst` tokens and gains `requests_per_unit`.
    TokenBucket,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RefillStyle {
    /// One token at a time, spread over the period.
    Greedy,
    /// All of a period's tokens at its end.
    Interval,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "`soft`")]
pub struct SoftConfig {
    /// The request header that the upstream gets once the limit is passed.
    pub header: At<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "an item of `scale`")]
pub struct ScaleConfig {
    /// The key of the entry to read. If it is missing or unreadable, the strictest outcome applies.
    #[schemars(with = "Text")]
    pub by: String,
    /// The first that fits applies. If none does, the limit stays as it is.
    pub cases: Vec<At<CaseConfig>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "an item of `cases`")]
pub struct CaseConfig {
    /// Fits exactly this value.
    #[schemars(with = "Option<Text>")]
    pub equals: Option<String>,
    /// Fits a greater number.
    pub above: Option<f64>,
    /// Fits this number or a greater one.
    pub at_least: Option<f64>,
    /// Fits a smaller number.
    pub below: Option<f64>,
    /// Fits this number or a smaller one.
    pub at_most: Option<f64>,
    /// Multiplies the limit, rounding down.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub times: f64,
    /// This case lowers the limit no further than this. The default is 1, or 0 with `times: 0`.
    pub floor: Option<u32>,
}

/// Durations are written like `90s`, `15m`, `1h30m` or `7d`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "`penalty`")]
pub struct PenaltyConfig {
    /// How many denials start a lockout. The default is 1.
    #[schemars(range(min = 1))]
    pub denials: Option<At<u32>>,
    /// How long denials are remembered. The default is `lockout`.
    pub within: Option<At<String>>,
    /// How long the first lockout lasts.
    pub lockout: At<String>,
    /// Each further lockout lasts this many times longer. The default is 1.
    #[schemars(range(min = 1))]
    pub factor: Option<At<u32>>,
    /// The longest lockout. Needed with a `factor`.
    pub max_lockout: Option<At<String>>,
    /// How long lockouts are remembered for `factor`. The default is twice `max_lockout`, and at least a day.
    pub forget_after: Option<At<String>>,
}
