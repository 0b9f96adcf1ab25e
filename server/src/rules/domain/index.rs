//! Finds the node for an entry. All levels share two tables, so an inner node costs no table of its own.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;

use hashbrown::HashTable;
use ipnet::IpNet;
use prefix_trie::joint::JointPrefixMap;

use crate::rules::FastHash;
use crate::rules::address::Buffer;
use crate::rules::normalize::Normalize;
use crate::rules::pattern::Pattern;

/// A rule's index. Of two siblings, the one written first has the lower.
type RuleId = u32;

#[derive(Debug, Default)]
pub struct Index {
    siblings: HashTable<Siblings>,
    exact: HashTable<Exact>,
    /// By parent: nodes with a `*` in their key, which are tried against `key_value`.
    starred_keys: HashMap<Option<RuleId>, Vec<(Pattern, RuleId)>, FastHash>,
}

/// The children of one parent that have one key.
#[derive(Debug)]
pub struct Siblings {
    id: u32,
    parent: Option<RuleId>,
    key: Arc<str>,
    pub normalize: Normalize,
    has_exact: bool,
    ranges: Option<Box<JointPrefixMap<IpNet, RuleId>>>,
    patterns: Vec<(Pattern, RuleId)>,
    key_only: Option<RuleId>,
}

#[derive(Debug)]
struct Exact {
    siblings: u32,
    value: Box<[u8]>,
    rule: RuleId,
}

/// The earlier rule that already takes the same values.
pub struct Clash(pub RuleId);

fn hash(owner: Option<u32>, text: &[u8]) -> u64 {
    FastHash::default().hash_one((owner.unwrap_or(u32::MAX), text))
}

impl Index {
    #[inline]
    pub fn siblings(&self, parent: Option<RuleId>, key: &[u8]) -> Option<&Siblings> {
        self.siblings.find(hash(parent, key), |found| found.parent == parent && found.key.as_bytes() == key)
    }

    /// An exact value, else the longest range, else the first pattern, else the key alone.
    /// With the rule comes the length of the range that chose it, or 0.
    #[inline]
    pub fn choose(
        &self,
        parent: Option<RuleId>,
        siblings: Option<&Siblings>,
        key: &[u8],
        value: &[u8],
        ip: Option<IpAddr>,
    ) -> Option<(RuleId, u8)> {
        let Some(siblings) = siblings else { return Some((self.by_starred_key(parent, key, value)?, 0)) };
        if siblings.has_exact
            && let Some(rule) = self.by_value(siblings.id, value)
        {
            return Some((rule, 0));
        }
        if let (Some(ranges), Some(ip)) = (&siblings.ranges, ip)
            && let Some((range, &rule)) = ranges.get_lpm(&ip.into())
        {
            return Some((rule, range.prefix_len()));
        }
        let fitting = [first_fit(&siblings.patterns, value), self.by_starred_key(parent, key, value)];
        Some((fitting.into_iter().flatten().min().or(siblings.key_only)?, 0))
    }

    fn by_value(&self, siblings: u32, value: &[u8]) -> Option<RuleId> {
        let found =
            self.exact.find(hash(Some(siblings), value), |found| found.siblings == siblings && *found.value == *value);
        found.map(|found| found.rule)
    }

    fn by_starred_key(&self, parent: Option<RuleId>, key: &[u8], value: &[u8]) -> Option<RuleId> {
        let patterns = self.starred_keys.get(&parent)?;
        let mut joined = Buffer::new();
        [key, b"_", value].iter().for_each(|part| joined.extend_from_slice(part));
        first_fit(patterns, &joined)
    }

    /// The children of `parent` with `key`, made on first use.
    pub fn siblings_mut(&mut self, parent: Option<RuleId>, key: &str) -> &mut Siblings {
        let id = self.siblings.len() as u32;
        let is_it = |found: &Siblings| found.parent == parent && *found.key == *key;
        let entry = self.siblings.entry(hash(parent, key.as_bytes()), is_it, |s| hash(s.parent, s.key.as_bytes()));
        let new = || Siblings {
            id,
            parent,
            key: key.into(),
            normalize: Normalize::default(),
            has_exact: false,
            ranges: None,
            patterns: Vec::new(),
            key_only: None,
        };
        entry.or_insert_with(new).into_mut()
    }

    /// A pattern is an exact value too: its own text chooses it before any other pattern.
    pub fn add_value(&mut self, parent: Option<RuleId>, key: &str, value: &[u8], rule: RuleId) -> Result<(), Clash> {
        let siblings = self.siblings_mut(parent, key);
        siblings.has_exact = true;
        siblings.patterns.extend(Pattern::stars(value).map(|pattern| (pattern, rule)));
        let id = siblings.id;
        vacant(self.by_value(id, value))?;
        let exact = Exact { siblings: id, value: value.into(), rule };
        self.exact.insert_unique(hash(Some(id), value), exact, |exact| hash(Some(exact.siblings), &exact.value));
        self.add_starred_key(parent, key, &[b"_", value], rule);
        Ok(())
    }

    pub fn add_key_only(&mut self, parent: Option<RuleId>, key: &str, rule: RuleId) -> Result<(), Clash> {
        vacant(self.siblings_mut(parent, key).key_only.replace(rule))?;
        self.add_starred_key(parent, key, &[], rule);
        Ok(())
    }

    fn add_starred_key(&mut self, parent: Option<RuleId>, key: &str, rest: &[&[u8]], rule: RuleId) {
        if key.contains('*') {
            let pattern = Pattern::stars(&[key.as_bytes(), &rest.concat()].concat());
            self.starred_keys.entry(parent).or_default().extend(pattern.map(|pattern| (pattern, rule)));
        }
    }
}

impl Siblings {
    pub fn key(&self) -> Arc<str> {
        Arc::clone(&self.key)
    }

    pub fn add_range(&mut self, range: IpNet, rule: RuleId) -> Result<(), Clash> {
        vacant(self.ranges.get_or_insert_default().insert(range, rule).filter(|&earlier| earlier != rule))
    }

    pub fn add_pattern(&mut self, pattern: Pattern, rule: RuleId) {
        self.patterns.push((pattern, rule));
    }
}

fn vacant(earlier: Option<RuleId>) -> Result<(), Clash> {
    earlier.map_or(Ok(()), |earlier| Err(Clash(earlier)))
}

fn first_fit(patterns: &[(Pattern, RuleId)], value: &[u8]) -> Option<RuleId> {
    patterns.iter().find(|(pattern, _)| pattern.fits(value)).map(|&(_, rule)| rule)
}
