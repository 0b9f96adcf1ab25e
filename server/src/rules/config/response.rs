use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::At;
use super::schema::OneOrMany;

/// The headers and body that Envoy gives the end client.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "`response`")]
pub struct ResponseConfig {
    /// The headers to send. `Retry-After` goes only with a denial.
    #[schemars(with = "Option<OneOrMany<Header>>")]
    pub headers: Option<Vec<Header>>,
    /// Other names for some of `headers`, such as `Retry-After: X-Wait-Seconds`.
    pub rename: Option<BTreeMap<String, At<String>>>,
    /// How `X-RateLimit-Reset` is written. The default is `seconds`.
    pub reset: Option<ResetFormat>,
    /// The body of a denial, with placeholders such as `{{retry_after_seconds}}`.
    pub body: Option<At<String>>,
    /// The body's type, which decides how values are escaped. The default is plain text.
    pub content_type: Option<At<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Header {
    #[serde(rename = "Retry-After")]
    RetryAfter,
    #[serde(rename = "X-RateLimit-Limit")]
    Limit,
    #[serde(rename = "X-RateLimit-Remaining")]
    Remaining,
    #[serde(rename = "X-RateLimit-Reset")]
    Reset,
    #[serde(rename = "RateLimit")]
    Ietf,
    #[serde(rename = "RateLimit-Policy")]
    IetfPolicy,
}

impl Header {
    /// As HTTP/2 writes it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::RetryAfter => "retry-after",
            Self::Limit => "x-ratelimit-limit",
            Self::Remaining => "x-ratelimit-remaining",
            Self::Reset => "x-ratelimit-reset",
            Self::Ietf => "ratelimit",
            Self::IetfPolicy => "ratelimit-policy",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResetFormat {
    /// Seconds from now.
    #[default]
    Seconds,
    /// Seconds since the Unix epoch.
    UnixTime,
}
