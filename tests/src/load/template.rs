//! A request encoded once, in which each call only patches digits.

use std::ops::Range;

/// Stands in a message wherever the drawn key goes, as nine digits: key 7 is `000000007`.
pub const KEY: &str = "<#######>";
/// Takes only the last three digits, which fit a group of an IPv6 address.
pub const SHORT_KEY: &str = "<#>";

#[derive(Clone)]
pub struct Template {
    framed: Vec<u8>,
    holes: Vec<Range<usize>>,
}

impl Template {
    pub fn new(message: &impl prost::Message) -> Self {
        let framed = crate::framed(&message.encode_to_vec());
        let hole = |at: usize| {
            let mark = [KEY, SHORT_KEY].into_iter().find(|mark| framed[at..].starts_with(mark.as_bytes()))?;
            Some(at..at + mark.len())
        };
        let holes = (0..framed.len()).filter_map(hole).collect();
        Self { framed, holes }
    }

    pub(super) fn size(&self) -> usize {
        self.framed.len()
    }

    pub(super) fn fill(&mut self, key: u32) -> &[u8] {
        let digits: [u8; KEY.len()] = std::array::from_fn(|at| b'0' + (key / 10_u32.pow(8 - at as u32) % 10) as u8);
        for hole in &self.holes {
            self.framed[hole.clone()].copy_from_slice(&digits[KEY.len() - hole.len()..]);
        }
        &self.framed
    }
}
