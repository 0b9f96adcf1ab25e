//! What the end client sees: headers, and the body of a denial.

mod template;

use std::sync::Arc;

pub(super) use self::template::{Escape, Template};
use super::config::{Header, ResetFormat};
use crate::entry::Entry;

#[derive(Debug, PartialEq, Eq)]
pub struct Response {
    /// Each with the name that it is sent under.
    pub(super) headers: Vec<(Header, String)>,
    pub(super) reset: ResetFormat,
    pub(super) content_type: String,
    pub(super) body: Option<Arc<Template>>,
}

/// How a descriptor stands against the limit that an answer describes. Times are already rounded up.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub domain: &'a str,
    pub entries: &'a [Entry],
    pub name: &'a str,
    pub limit: u32,
    pub remaining: u32,
    pub window_seconds: u32,
    pub reset_seconds: u64,
    pub reset_unix: u64,
    /// `None` if the request was allowed, or no wait would help.
    pub retry_after_seconds: Option<u64>,
    pub denied: bool,
}

impl Response {
    /// Appends names, in lower case, and values.
    pub fn headers(&self, facts: &Facts, out: &mut Vec<(String, String)>) {
        for (header, name) in &self.headers {
            out.extend(self.value(*header, facts).map(|value| (name.clone(), value)));
        }
        // Envoy adds our headers to allowed replies too, beside the upstream's own content type.
        if facts.denied && self.body.is_some() {
            out.push(("content-type".to_owned(), self.content_type.clone()));
        }
    }

    pub fn body(&self, facts: &Facts) -> Option<Vec<u8>> {
        self.body.as_ref().filter(|_| facts.denied).map(|body| body.render(facts).into_bytes())
    }

    fn value(&self, header: Header, facts: &Facts) -> Option<String> {
        Some(match (header, self.reset) {
            (Header::RetryAfter, _) => facts.retry_after_seconds.filter(|_| facts.denied)?.to_string(),
            (Header::Limit, _) => facts.limit.to_string(),
            (Header::Remaining, _) => facts.remaining.to_string(),
            (Header::Reset, ResetFormat::Seconds) => facts.reset_seconds.to_string(),
            (Header::Reset, ResetFormat::UnixTime) => facts.reset_unix.to_string(),
            (Header::Ietf, _) => format!("{};r={};t={}", policy_name(facts.name), facts.remaining, facts.reset_seconds),
            (Header::IetfPolicy, _) => {
                format!("{};q={};w={}", policy_name(facts.name), facts.limit, facts.window_seconds)
            }
        })
    }
}

/// A structured field's string, which holds only printable ASCII.
fn policy_name(name: &str) -> String {
    let mut quoted = String::from('"');
    for character in if name.is_empty() { "default" } else { name }.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            ' '..='~' => quoted.push(character),
            _ => quoted.push('_'),
        }
    }
    quoted.push('"');
    quoted
}
