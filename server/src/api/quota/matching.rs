//! Puts a bucket's entries, which have no order, in the one that leads to a rule.

use crate::decision::MAX_ENTRIES;
use crate::entry::Entry;
use crate::rules::{Domain, Step};

/// Only keys with a `*` let many orders reach one node, so a search this long has gone astray.
const MAX_TRIES: usize = 4096;

/// Of the rules that take every entry, the one written first is chosen. With none, the order stays.
pub fn descriptor(domain: &Domain, mut entries: Vec<Entry>) -> Vec<Entry> {
    if !(2..=MAX_ENTRIES).contains(&entries.len()) {
        return entries;
    }
    let mut search = Search { domain, tries_left: MAX_TRIES, best: None };
    search.extend(&mut entries, 0);
    search.best.map_or(entries, |(_, ordered)| ordered)
}

struct Search<'d> {
    domain: &'d Domain,
    tries_left: usize,
    /// A rule's index, and the order that reaches it.
    best: Option<(u32, Vec<Entry>)>,
}

impl Search<'_> {
    /// The first `depth` entries lead to a node. Tries each of the others next.
    fn extend(&mut self, entries: &mut [Entry], depth: usize) {
        let mut is_dead_end = true;
        for next in depth..entries.len() {
            let Some(tries_left) = self.tries_left.checked_sub(1) else { return };
            self.tries_left = tries_left;
            entries.swap(depth, next);
            if let Some(Step::Matched(_)) = self.domain.trace(&entries[..=depth]).last() {
                is_dead_end = false;
                self.extend(entries, depth + 1);
            }
            entries.swap(depth, next);
        }
        // Entries that are left over must be ones that only scale limits.
        if is_dead_end
            && let Some(found) = self.domain.find_rule(entries)
            && self.best.as_ref().is_none_or(|(index, _)| found.rule.index < *index)
        {
            self.best = Some((found.rule.index, entries.to_vec()));
        }
    }
}
