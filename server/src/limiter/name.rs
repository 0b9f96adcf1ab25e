//! The text that names a descriptor's counters, here and in the store.

use std::fmt;

use data_encoding::HEXUPPER;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use smallvec::SmallVec;

use crate::entry::Entry;

/// Longer text is cut and given a digest, so that a huge value is still counted, in little memory.
const LONGEST_PART: usize = 128;
const KEPT_OF_LONG_PART: usize = 48;
const DIGEST_BYTES: usize = 16;
/// Beside all that is not ASCII. Braces would pick a Redis Cluster slot.
const ESCAPED: &AsciiSet =
    &CONTROLS.add(b' ').add(b'%').add(b':').add(b'=').add(b'~').add(b'#').add(b'^').add(b'{').add(b'}');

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
        let digest = ring::digest::digest(&ring::digest::SHA256, part);
        self.0.push(b'^');
        self.0.extend_from_slice(HEXUPPER.encode(&digest.as_ref()[..DIGEST_BYTES]).as_bytes());
    }

    fn push_escaped(&mut self, text: &[u8]) {
        percent_encode(text, ESCAPED).for_each(|piece| self.0.extend_from_slice(piece.as_bytes()));
    }
}

/// Whether a name belongs to no descriptor, or limits nothing: the marker of a settled reservation, say.
pub fn is_bookkeeping(name: &[u8]) -> bool {
    memchr::memmem::find(name, b":#").is_some()
}

/// A descriptor that may have this name, for the rules to confirm. A range stands as its first address.
pub fn entries_in(name: &str) -> Option<Vec<Entry>> {
    let entry = |level: &str| {
        let (key, value) = level.split_once(['=', '~'])?;
        let [key, value] = [key, value].map(|text| Vec::from_iter(percent_decode_str(text)));
        let range = str::from_utf8(&value).ok().filter(|_| level.contains('~')).and_then(|text| text.parse().ok());
        let address = range.map(|range: ipnet::IpNet| range.addr().to_string().into_bytes());
        Some(Entry::new(key, address.unwrap_or(value)))
    };
    name.split('#').next()?.split(':').skip(1).map(entry).collect()
}

/// A hash on which every replica and release agrees. A name's companions share it.
pub(super) fn stable_hash(name: &[u8]) -> u64 {
    siphasher::sip::SipHasher13::new().hash(principal(name))
}

fn principal(name: &[u8]) -> &[u8] {
    &name[..memchr::memchr(b'#', name).unwrap_or(name.len())]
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

    /// Stored counts are found by these names.
    #[test]
    fn every_byte_and_a_long_value_keep_their_spelling() {
        for byte in 0..=u8::MAX {
            let is_plain = byte.is_ascii_graphic() && !b"%:=~#^{}".contains(&byte);
            let spelled = if is_plain { char::from(byte).to_string() } else { format!("%{byte:02X}") };
            let entries = [Entry::new("k", [byte])];
            let name = CounterName::literal("d", &entries).to_string();
            assert_eq!(name, format!("d:k={spelled}"));
            assert_eq!(entries_in(&name).unwrap(), entries);
        }
        let long = name(&[("k".into(), "x".repeat(200))]);
        assert_eq!(long.to_string(), format!("d:k={}^AA20C23E3201834050679E1D88941B9A", "x".repeat(48)));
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
