//! IP addresses and ranges, in one spelling each.

use std::fmt::Display;
use std::io::Write;
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use smallvec::SmallVec;

/// Holds any address or range, and ordinary values, without allocating.
pub type Buffer = SmallVec<[u8; 128]>;

/// Reads an address as proxies write it: bare, in brackets, with a port or a zone. IPv4-mapped counts as IPv4.
pub fn parse(value: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(value.trim_ascii()).ok()?;
    let address = text.parse().or_else(|_| text.parse().map(|socket: SocketAddr| socket.ip())).ok().or_else(|| {
        let inner = text.strip_prefix('[').map_or(Some(text), |rest| Some(rest.split_once(']')?.0))?;
        inner.split('%').next()?.parse().map(IpAddr::V6).ok()
    });
    address.map(|address| address.to_canonical())
}

/// Reads a range, or a bare address as a range of one. Bits past the prefix are kept.
pub fn parse_range(text: &str) -> Option<IpNet> {
    let text = text.trim();
    let (address, length) = text.split_once('/').map_or((text, None), |(address, length)| (address, Some(length)));
    let address: IpAddr = address.parse().ok()?;
    let range = match length {
        Some(length) => IpNet::new(address, length.parse().ok()?).ok()?,
        None => address.into(),
    };
    match (address, address.to_canonical(), range.prefix_len().checked_sub(96)) {
        (IpAddr::V6(_), mapped @ IpAddr::V4(_), Some(length)) => IpNet::new(mapped, length).ok(),
        _ => Some(range),
    }
}

pub fn spell(address: impl Display, buffer: &mut Buffer) -> &[u8] {
    let mut text = [0; "ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255/128".len()];
    let mut unused = &mut text[..];
    // The array fits the longest range, so this cannot fail.
    let _ = write!(unused, "{address}");
    let spare = unused.len();
    buffer.clear();
    buffer.extend_from_slice(&text[..text.len() - spare]);
    buffer
}

/// How many leading bits of an address name its counter, where not all of them do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grouping {
    pub ipv4: Option<u8>,
    pub ipv6: Option<u8>,
}

impl Grouping {
    /// Each range that matches is one group.
    pub const WHOLE_RANGE: Self = Self { ipv4: Some(0), ipv6: Some(0) };

    /// The addresses counted with `address`, never wider than the `matched_bits` that chose the rule.
    pub fn group_of(self, address: IpAddr, matched_bits: u8) -> Option<IpNet> {
        let bits = if address.is_ipv4() { self.ipv4 } else { self.ipv6 }?;
        IpNet::new(address, bits.max(matched_bits)).ok().map(|group| group.trunc())
    }
}
