//! Names rules in metrics and listings the way envoyproxy/ratelimit does, so that its dashboards work.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Domain, Rule, Selector, Step};
use crate::entry::Entry;

impl Domain {
    /// `domain.key_value.key`, from what the config says.
    pub fn stat_path(&self, rule: &Rule) -> String {
        let mut path = self.name.clone();
        self.path(rule).into_iter().for_each(|level| push_configured(&mut path, level));
        sanitize_stat_path(&path)
    }

    /// Whether [`Self::request_stat_path`] depends on the request.
    pub fn has_detailed_stats(&self, rule: &Rule) -> bool {
        rule.detailed_metric || self.path(rule).iter().any(|level| level.value_to_metric)
    }

    /// The path of the `rule` that `entries` matched, with their values where the config asks for them.
    pub fn request_stat_path(&self, rule: &Rule, entries: &[Entry]) -> String {
        let mut path = self.name.clone();
        for (entry, step) in entries.iter().zip(self.trace(entries)) {
            let Step::Matched(level) = step else { continue };
            if !level.shared && (rule.detailed_metric || level.value_to_metric && !entry.value.is_empty()) {
                let _ = write!(path, ".{}_{}", level.key, String::from_utf8_lossy(&entry.value));
            } else {
                push_configured(&mut path, level);
            }
        }
        sanitize_stat_path(&path)
    }
}

fn push_configured(path: &mut String, level: &Rule) {
    let _ = match &level.selector {
        Selector::Any => write!(path, ".{}", level.key),
        selector => write!(path, ".{}_{selector}", level.key),
    };
}

/// Replaces StatsD's separators and control characters, and the dots of IPv4 addresses, which would read as levels.
pub fn sanitize_stat_path(path: &str) -> String {
    static UNSAFE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[:|\p{Cc}]|[0-9]{1,3}(?:\.[0-9]{1,3}){3}").expect("the expression is fixed and valid")
    });
    UNSAFE.replace_all(path, |found: &Captures| found[0].replace(|c: char| !c.is_ascii_digit(), "_")).into_owned()
}
