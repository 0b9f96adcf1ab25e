//! Where things are in Redis. Any change here is a new storage format.

use std::io::Write;

use crate::limiter::{Window, is_bookkeeping};

const LAYOUT: &str = "ration:1:";
const SLOTS: usize = 16_384;

/// The hash tag of each lane in a cluster, which hashes to [`slot_of`] the lane. Fewer would make
/// fuller batches, and more would suit more primaries; sixty divide evenly among 2 to 6, 10 or 12.
pub const TAGS: [u32; 60] = [
    148736, 43842, 12016, 10179, 27970, 78596, 15496, 48576, 17990, 27519, 20304, 40861, 29336, 16628, 11035, 109052,
    16815, 42733, 12242, 63966, 61809, 51480, 18253, 48722, 13193, 46390, 15836, 17959, 11261, 41710, 54792, 23513,
    20959, 22836, 42353, 12622, 46904, 11601, 41370, 29502, 45927, 16281, 43082, 18633, 48342, 10784, 17199, 28487,
    66820, 12476, 10519, 13953, 16248, 11455, 68266, 10970, 27179, 19942, 47881, 18467,
];

/// The middle of the lane's equal part of the slots.
pub fn slot_of(lane: usize) -> u16 {
    ((2 * lane + 1) * SLOTS / (2 * TAGS.len())) as u16
}

/// The keys of one lane. Bookkeeping has a `#` where a counter has its domain, which cannot hold one.
#[derive(Clone, Debug)]
pub struct Keys {
    prefix: String,
    /// Where the hash tag starts, if there is one.
    tag_at: Option<usize>,
}

impl Keys {
    /// The only lane outside a cluster.
    pub fn new(prefix: &str) -> Self {
        Self { prefix: format!("{prefix}{LAYOUT}"), tag_at: None }
    }

    pub fn tagged(prefix: &str, lane: usize) -> Self {
        Self { prefix: format!("{prefix}{LAYOUT}{{{}}}:", TAGS[lane]), tag_at: Some(prefix.len() + LAYOUT.len()) }
    }

    pub fn write_counter(&self, key: &mut Vec<u8>, name: &[u8], window: &Window) {
        key.extend_from_slice(self.prefix.as_bytes());
        key.extend_from_slice(name);
        // Writing to a vector cannot fail.
        let _ = write!(key, ":{window}");
    }

    /// The name and window in the key of a counter of any lane. None for bookkeeping.
    pub fn read_counter<'k>(&self, key: &'k str) -> Option<(&'k str, &'k str)> {
        let rest = key.strip_prefix(self.before_tag())?;
        let rest = if self.tag_at.is_some() { rest.split_once("}:")?.1 } else { rest };
        Some(rest).filter(|rest| !rest.starts_with('#') && !is_bookkeeping(rest.as_bytes()))?.rsplit_once(':')
    }

    /// A `SCAN` pattern for the counters, in every lane, whose names start with `start`.
    pub fn pattern(&self, start: &str) -> String {
        let literal = |text: &str| text.chars().flat_map(|c| ['\\', c]).collect::<String>();
        format!("{}{}{}*", literal(self.before_tag()), self.tag_at.map_or("", |_| "{*}:"), literal(start))
    }

    fn before_tag(&self) -> &str {
        &self.prefix[..self.tag_at.unwrap_or(self.prefix.len())]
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

#[cfg(test)]
mod tests {
    use redis::cluster_routing::Slot;

    use super::*;

    #[test]
    fn each_lanes_keys_hash_to_its_slot() {
        for lane in 0..TAGS.len() {
            assert_eq!(Some(Slot::for_key(Keys::tagged("blue:", lane).replicas())), Slot::new(slot_of(lane)));
        }
    }

    #[test]
    fn any_lane_reads_the_counters_of_the_others() {
        let keys = Keys::tagged("a*", 0);
        assert_eq!(keys.read_counter("a*ration:1:{7}:shop:user=al:f60"), Some(("shop:user=al", "f60")));
        assert_eq!(keys.read_counter(&Keys::tagged("a*", 9).last_batch("1")), None);
        assert!(keys.pattern("s").starts_with(r"\a\*") && keys.pattern("s").ends_with(r"\:{*}:\s*"));
    }
}
