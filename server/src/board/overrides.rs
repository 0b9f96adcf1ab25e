//! The notices that override a key's limit, and an index of them that a decision reads without allocating.

use std::collections::HashMap;
use std::fmt::{self, Write};

use foldhash::fast::RandomState;

use super::Notice;
use crate::limiter::{CounterName, Micros, Window};

/// The name of the notice that overrides one of a key's counters.
pub fn notice_name(counter: &CounterName, window: &Window) -> String {
    format!("{counter}:{window}")
}

/// The counter and the window in a notice's name.
pub fn split_name(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once(':')
}

/// A notice's value is the amount, a space, and a note that decisions do not read.
pub fn write_value(requests_per_unit: u32, note: &str) -> String {
    format!("{requests_per_unit} {note}")
}

pub fn read_value(value: &str) -> Option<(u32, &str)> {
    let (amount, note) = value.split_once(' ')?;
    Some((amount.parse().ok()?, note))
}

/// By counter name. Only operators add names, so a fast hash is safe.
#[derive(Debug, Default)]
pub(super) struct Index(HashMap<Box<[u8]>, Vec<Override>, RandomState>);

#[derive(Debug)]
struct Override {
    window: Box<str>,
    requests_per_unit: u32,
    ends_at: Micros,
}

impl Index {
    pub fn new<'n>(notices: impl Iterator<Item = (&'n String, &'n Notice)>) -> Self {
        let mut index = Self::default();
        for (name, notice) in notices {
            if let Some(((counter, window), (requests_per_unit, _))) = split_name(name).zip(read_value(&notice.value)) {
                let own = Override { window: window.into(), requests_per_unit, ends_at: notice.ends_at };
                index.0.entry(counter.as_bytes().into()).or_default().push(own);
            }
        }
        index
    }

    /// When the last one ends.
    pub fn ends_at(&self) -> Micros {
        self.0.values().flatten().map(|own| own.ends_at).max().unwrap_or(0)
    }

    pub fn get(&self, counter: &CounterName, window: &Window, now: Micros) -> Option<u32> {
        let mut all = self.0.get(counter.as_bytes())?.iter();
        all.find(|own| own.ends_at > now && is_spelled(window, &own.window)).map(|own| own.requests_per_unit)
    }
}

fn is_spelled(window: &Window, text: &str) -> bool {
    struct Expected<'t>(&'t str);

    impl Write for Expected<'_> {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            self.0 = self.0.strip_prefix(piece).ok_or(fmt::Error)?;
            Ok(())
        }
    }

    let mut rest = Expected(text);
    write!(rest, "{window}").is_ok() && rest.0.is_empty()
}
