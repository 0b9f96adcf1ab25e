//! Evens out the spellings of a value. Bytes that are not UTF-8 pass through unchanged.

use std::net::IpAddr;

use super::address::{self, Buffer};
use super::config::Normalization;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Normalize {
    pub lowercase: bool,
    pub trim: bool,
    pub address: bool,
}

impl Normalize {
    pub fn new(steps: &[Normalization]) -> Self {
        Self {
            lowercase: steps.contains(&Normalization::Lowercase),
            trim: steps.contains(&Normalization::Trim),
            address: steps.contains(&Normalization::Address),
        }
    }

    /// The normal spelling, and the address if `self.address` found one.
    #[inline]
    pub fn apply<'a>(self, value: &'a [u8], buffer: &'a mut Buffer) -> (&'a [u8], Option<IpAddr>) {
        let value = if self.trim { trim(value) } else { value };
        match self.address.then(|| address::parse(value)).flatten() {
            // IPv4 has one spelling without colons or space, which spares most calls the formatting.
            Some(ip @ IpAddr::V4(_)) if value.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) => {
                (value, Some(ip))
            }
            Some(ip) => (address::spell(ip, buffer), Some(ip)),
            None if self.lowercase => (lowercase(value, buffer), None),
            None => (value, None),
        }
    }
}

fn trim(value: &[u8]) -> &[u8] {
    let start = value.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len() - chunk.valid().trim_start().len());
    let rest = &value[start..];
    let last = rest.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
    &rest[..rest.len() - last.map_or(0, |chunk| chunk.valid().len() - chunk.valid().trim_end().len())]
}

fn lowercase<'a>(value: &[u8], buffer: &'a mut Buffer) -> &'a [u8] {
    buffer.clear();
    if value.is_ascii() {
        buffer.extend_from_slice(value);
        buffer.make_ascii_lowercase();
        return buffer;
    }
    for chunk in value.utf8_chunks() {
        for letter in chunk.valid().chars().flat_map(char::to_lowercase) {
            // One capital sigma has two small forms.
            let letter = if letter == 'ς' { 'σ' } else { letter };
            buffer.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        }
        buffer.extend_from_slice(chunk.invalid());
    }
    buffer
}
