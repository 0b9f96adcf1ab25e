//! Where things are in Redis. Any change here is a new storage format.

use std::io::Write;

use crate::limiter::Window;

const LAYOUT: &str = "ration:1:";

/// The keys of one lane. Bookkeeping has a `#` where a counter has its domain, which cannot hold one.
#[derive(Clone, Debug)]
pub struct Keys {
    prefix: String,
}

impl Keys {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: format!("{prefix}{LAYOUT}") }
    }

    pub fn write_counter(&self, key: &mut Vec<u8>, name: &[u8], window: &Window) {
        key.extend_from_slice(self.prefix.as_bytes());
        key.extend_from_slice(name);
        // Writing to a vector cannot fail.
        let _ = write!(key, ":{window}");
    }

    /// The name and window in a counter's key. None for bookkeeping.
    pub fn read_counter<'k>(&self, key: &'k str) -> Option<(&'k str, &'k str)> {
        key.strip_prefix(&self.prefix).filter(|rest| !rest.starts_with('#') && !rest.contains(":#"))?.rsplit_once(':')
    }

    /// A `SCAN` pattern for the counters whose names start with `start`.
    pub fn pattern(&self, start: &str) -> String {
        let literal = self.prefix.chars().chain(start.chars());
        literal.flat_map(|c| ['\\', c]).chain(['*']).collect()
    }

    pub fn last_batch(&self, replica: &str) -> String {
        format!("{}#batch:{replica}", self.prefix)
    }

    pub fn replicas(&self) -> String {
        format!("{}#replicas", self.prefix)
    }

    pub fn notices(&self) -> String {
        format!("{}#notices", self.prefix)
    }
}
