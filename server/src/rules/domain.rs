//! Matches descriptors against the rules of one domain.

mod index;

use std::any::Any;
use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

pub(super) use self::index::{Clash, Index};
use super::address::{self, Buffer};
use super::{FastHash, Response, Rule};
use crate::entry::Entry;
use crate::limiter::CounterName;

#[derive(Debug)]
pub struct Domain {
    pub name: String,
    pub deny_unmatched: bool,
    pub response: Option<Arc<Response>>,
    /// Telemetry keeps its counts here, so that a call reaches them without a look-up.
    pub counts: OnceLock<Box<dyn Any + Send + Sync>>,
    /// How the name of each of its counters starts.
    stem: CounterName,
    /// Each before its children, in the order written.
    rules: Vec<Rule>,
    index: Index,
    /// Domain-wide, because a caller sends these entries whichever sibling its other values lead to.
    scale_keys: HashSet<Box<[u8]>, FastHash>,
}

#[derive(Debug)]
pub struct Match<'a> {
    pub rule: &'a Rule,
    pub counter: CounterName,
}

/// What became of one entry of a descriptor.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    Matched(&'a Rule),
    /// It only scales limits.
    Scales,
    /// No node takes it, so matching stopped.
    Stopped,
}

impl Domain {
    pub(super) fn new(
        name: String,
        deny_unmatched: bool,
        response: Option<Arc<Response>>,
        mut rules: Vec<Rule>,
        index: Index,
    ) -> Self {
        rules.shrink_to_fit();
        let limits = rules.iter().flat_map(|rule| &rule.limits);
        let scale_keys = limits.flat_map(|limit| limit.scaled_by()).map(|key| key.as_bytes().into()).collect();
        Self {
            stem: CounterName::new(&name),
            name,
            deny_unmatched,
            response,
            counts: OnceLock::new(),
            rules,
            index,
            scale_keys,
        }
    }

    /// The node that the descriptor's last entry leads to, if every entry finds one.
    pub fn find(&self, entries: &[Entry]) -> Option<Match<'_>> {
        let mut counter = self.stem.clone();
        let mut reached = None;
        for entry in entries {
            match self.step(reached, entry, &mut counter) {
                Step::Matched(rule) => reached = Some(rule),
                Step::Scales => {}
                Step::Stopped => return None,
            }
        }
        Some(Match { rule: reached?, counter })
    }

    /// Like [`Self::find`], unless that node only leads to others.
    pub fn find_rule(&self, entries: &[Entry]) -> Option<Match<'_>> {
        self.find(entries).filter(|found| !found.rule.is_branch)
    }

    /// How [`Self::find`] goes: a step for each entry, up to the one at which matching stops.
    pub fn trace(&self, entries: &[Entry]) -> Vec<Step<'_>> {
        let mut steps = Vec::with_capacity(entries.len());
        let (mut reached, mut counter) = (None, CounterName::default());
        for entry in entries {
            let step = self.step(reached, entry, &mut counter);
            steps.push(step);
            match step {
                Step::Matched(rule) => reached = Some(rule),
                Step::Scales => {}
                Step::Stopped => break,
            }
        }
        steps
    }

    /// Every node, each before its children, in the order written.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter()
    }

    /// The nodes directly under `parent`, or the top-level ones.
    pub fn children(&self, parent: Option<&Rule>) -> impl Iterator<Item = &Rule> {
        let parent = parent.map(|parent| parent.index);
        let after = self.rules.iter().skip(parent.map_or(0, |parent| parent as usize + 1));
        after.take_while(move |rule| rule.parent >= parent).filter(move |rule| rule.parent == parent)
    }

    /// The nodes from the top level down to `rule`, which must be of this domain.
    pub fn path<'a>(&'a self, rule: &'a Rule) -> Vec<&'a Rule> {
        let mut path: Vec<_> =
            std::iter::successors(Some(rule), |rule| self.rules.get(rule.parent? as usize)).collect();
        path.reverse();
        path
    }

    /// Chooses among the children of `parent`, and adds the level to `counter`.
    #[inline]
    fn step(&self, parent: Option<&Rule>, entry: &Entry, counter: &mut CounterName) -> Step<'_> {
        let parent = parent.map(|parent| parent.index);
        let siblings = self.index.siblings(parent, &entry.key);
        if siblings.is_none() && self.scale_keys.contains(&*entry.key) {
            return Step::Scales;
        }
        let mut buffer = Buffer::new();
        let normalize = siblings.map(|siblings| siblings.normalize).unwrap_or_default();
        let (value, ip) = normalize.apply(&entry.value, &mut buffer);
        let Some((chosen, matched_bits)) = self.index.choose(parent, siblings, &entry.key, value, ip) else {
            return Step::Stopped;
        };
        let rule = &self.rules[chosen as usize];
        match ip.and_then(|ip| rule.grouping.group_of(ip, matched_bits)) {
            Some(group) => counter.push_shared(&entry.key, address::spell(group, &mut Buffer::new())),
            None if rule.shared => counter.push_shared(&entry.key, rule.selector.text().as_bytes()),
            None => counter.push(&entry.key, value),
        }
        Step::Matched(rule)
    }
}
