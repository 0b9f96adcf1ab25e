//! The text that names a descriptor's counters, here and in the store.

use std::fmt;

use smallvec::SmallVec;

use crate::entry::Entry;

/// Longer text is cut and given a digest, so that a huge value is still counted, in little memory.
const LONGEST_PART: usize = 128;
const KEPT_OF_LONG_PART: usize = 48;
const DIGEST_BYTES: usize = 16;

/// `domain:key=value:key=value`, in printable ASCII. Separators and all other bytes are
/// percent-escaped, so distinct descriptors never share a name.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct CounterName(SmallVec<[u8; 64]>);

/// The derived one copies a byte at a time.
impl Clone for CounterName {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl CounterName {
    pub fn new(domain: &str) -> Self {
        let mut name = Self::default();
        name.push_part(domain.as_bytes());
        name
    }

    /// The name of a descriptor that no rule has normalised or grouped.
    pub fn literal(domain: &str, entries: &[Entry]) -> Self {
        let mut name = Self::new(domain);
        entries.iter().for_each(|entry| name.push(&entry.key, &entry.value));
        name
    }

    /// Adds a level that counts each value apart.
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        self.push_level(key, b'=', value);
    }

    /// Adds a level at which every value in `group` (a pattern or an address range) counts together.
    pub fn push_shared(&mut self, key: &[u8], group: &[u8]) {
        self.push_level(key, b'~', group);
    }

    /// The name of a further counter that the same descriptor needs, such as its lockout.
    pub fn companion(&self, purpose: &'static str) -> Self {
        let mut name = self.clone();
        name.0.push(b'#');
        name.0.extend_from_slice(purpose.as_bytes());
        name
    }

    /// The name of a counter that belongs to no descriptor. No caller can reach it, and listings skip its `:#`.
    pub fn bookkeeping(subject: &str, purpose: &'static str) -> Self {
        Self::new(subject).hidden_companion(purpose)
    }

    /// A companion that limits nothing, and that listings skip.
    pub fn hidden_companion(&self, purpose: &'static str) -> Self {
        let mut name = self.clone();
        name.0.push(b':');
        name.companion(purpose)
    }

    /// The name that this one is a companion of, or else itself.
    pub fn principal(&self) -> Self {
        Self(principal(&self.0).into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    fn push_level(&mut self, key: &[u8], separator: u8, value: &[u8]) {
        self.0.push(b':');
        self.push_part(key);
        self.0.push(separator);
        self.push_part(value);
    }

    fn push_part(&mut self, part: &[u8]) {
        if part.len() <= LONGEST_PART {
            return self.push_escaped(part);
        }
        self.push_escaped(&part[..KEPT_OF_LONG_PART]);
        self.0.push(b'^');
        let digest = ring::digest::digest(&ring::digest::SHA256, part);
        self.0.extend(digest.as_ref()[..DIGEST_BYTES].iter().flat_map(|&byte| hex(byte)));
    }

    fn push_escaped(&mut self, mut rest: &[u8]) {
        while let Some(at) = rest.iter().position(|&byte| !PLAIN[usize::from(byte)]) {
            let [high, low] = hex(rest[at]);
            self.0.extend_from_slice(&rest[..at]);
            self.0.extend_from_slice(&[b'%', high, low]);
            rest = &rest[at + 1..];
        }
        self.0.extend_from_slice(rest);
    }
}

/// The bytes that stand for themselves. Braces would pick a Redis Cluster slot.
static PLAIN: [bool; 256] = {
    let mut plain = [false; 256];
    let mut byte = b'!';
    while byte <= b'~' {
        plain[byte as usize] = !matches!(byte, b'%' | b':' | b'=' | b'~' | b'#' | b'^' | b'{' | b'}');
        byte += 1;
    }
    plain
};

/// A hash on which every replica and release agrees. A name's companions share it.
pub(super) fn stable_hash(name: &[u8]) -> u64 {
    siphasher::sip::SipHasher13::new().hash(principal(name))
}

fn principal(name: &[u8]) -> &[u8] {
    &name[..memchr::memchr(b'#', name).unwrap_or(name.len())]
}

fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789ABCDEF"[usize::from(digit)])
}

impl fmt::Display for CounterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn name(entries: &[(String, String)]) -> CounterName {
        let mut name = CounterName::new("d");
        entries.iter().for_each(|(key, value)| name.push(key.as_bytes(), value.as_bytes()));
        name
    }

    #[test]
    fn callers_bytes_become_plain_text() {
        let mut name = CounterName::new("shop");
        name.push(b"user", b"{a}:\r\n\xff");
        name.push_shared(b"path", b"/api/*");
        assert_eq!(name.to_string(), "shop:user=%7Ba%7D%3A%0D%0A%FF:path~/api/*");
    }

    #[test]
    fn long_values_stay_apart_in_a_short_name() {
        let [a, b] = ["a", "b"].map(|end| name(&[("k".into(), "x".repeat(60_000) + end)]));
        assert_ne!(a, b);
        assert!(a.as_bytes().len() < 100);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn distinct_descriptors_never_share_a_name(
            a in prop::collection::vec(("[a:=%3A]{0,3}", "[a:=%3A]{0,3}"), 0..3),
            b in prop::collection::vec(("[a:=%3A]{0,3}", "[a:=%3A]{0,3}"), 0..3),
        ) {
            prop_assert_eq!(a == b, name(&a) == name(&b));
        }
    }
}
