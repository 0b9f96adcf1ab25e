//! Turns the tree of nodes into rules and their index.

use std::collections::HashMap;
use std::sync::Arc;

use super::selector::{self, Regexes};
use super::{forbid, limit, line_of, penalty, response};
use crate::rules::address::Buffer;
use crate::rules::config::{At, NodeConfig, ResponseConfig};
use crate::rules::diagnostic::{ConfigError, Notes, Place, Problem, Quoted, Warnings, refuse};
use crate::rules::domain::{Clash, Index};
use crate::rules::normalize::Normalize;
use crate::rules::{Options, Response, Rule, Selector};

const MAX_LEVELS: usize = 32;

/// Siblings, with the file they are in. A merged domain's top level comes from several.
type Level<'a> = [(&'a Arc<str>, &'a [At<NodeConfig>])];

/// A parent, a key, and a regex or shared pattern.
type TextUse = (Option<u32>, Arc<str>, Box<str>);

pub struct Builder<'a> {
    options: &'a Options,
    domain_response: Option<(&'a ResponseConfig, Arc<Response>)>,
    regexes: &'a mut Regexes,
    warnings: &'a mut Warnings,
    rules: Vec<Rule>,
    index: Index,
    text_owners: HashMap<TextUse, u32>,
    bodies: response::InheritedBodies,
}

impl<'a> Builder<'a> {
    pub fn new(
        options: &'a Options,
        domain_response: Option<(&'a ResponseConfig, Arc<Response>)>,
        regexes: &'a mut Regexes,
        warnings: &'a mut Warnings,
    ) -> Self {
        let (rules, index, text_owners, bodies) = Default::default();
        Self { options, domain_response, regexes, warnings, rules, index, text_owners, bodies }
    }

    pub fn finish(self) -> (Vec<Rule>, Index) {
        (self.rules, self.index)
    }

    pub fn add_level(&mut self, parent: Option<u32>, level: &Level) -> Result<(), ConfigError> {
        let nodes = || level.iter().flat_map(|&(file, nodes)| nodes.iter().map(move |node| (file, node)));
        self.share_normalizing(parent, nodes())?;
        for (file, node) in nodes() {
            let mut notes = Notes::new();
            let added = self.add_node(parent, file, node, &mut notes).map_err(|problem| problem.error_in(file))?;
            self.warnings.extend(notes.into_iter().map(|note| note.warning_in(file)));
            if !node.descriptors.is_empty() {
                self.add_level(Some(added), &[(file, &node.descriptors)])?;
            }
        }
        Ok(())
    }

    /// Siblings with one key must see one spelling, or `ADMIN` would slip past the rule for `admin`.
    fn share_normalizing<'n>(
        &mut self,
        parent: Option<u32>,
        nodes: impl Iterator<Item = (&'n Arc<str>, &'n At<NodeConfig>)>,
    ) -> Result<(), ConfigError> {
        let mut declared: HashMap<&str, (Normalize, Place)> = HashMap::new();
        for (file, node) in nodes {
            if node.cidr.is_some() || node.ipv4_prefix.is_some() || node.ipv6_prefix.is_some() {
                self.index.siblings_mut(parent, &node.key).normalize.address = true;
            }
            let Some(steps) = &node.normalize else { continue };
            let own = Normalize::new(steps);
            let (first, place) = declared.entry(&node.key).or_insert((own, Place(file, steps.line)));
            if *first != own {
                let message =
                    format!("`normalize` differs from its sibling's at {place}; one applies to both, so keep one");
                return Err(Problem::new(steps.line, message).error_in(file));
            }
            let shared = &mut self.index.siblings_mut(parent, &node.key).normalize;
            *shared = Normalize { address: shared.address || own.address, ..own };
        }
        Ok(())
    }

    fn add_node(
        &mut self,
        parent: Option<u32>,
        file: &Arc<str>,
        node: &At<NodeConfig>,
        notes: &mut Notes,
    ) -> Result<u32, Problem> {
        if node.key.is_empty() {
            refuse!(node.line, "this descriptor has no `key`; add one");
        }
        if self.ancestors(parent).count() >= MAX_LEVELS {
            refuse!(node.line, "descriptors nest more than {MAX_LEVELS} deep; use fewer levels");
        }
        let limits = limit::compile_all(node, self.options, notes)?;
        if limits.counted.iter().all(|limit| limit.soft.is_some()) {
            let penalty = [("penalty", node.penalty.as_ref().map(|penalty| penalty.line))];
            forbid(&penalty, "without a limit that can deny; add one to this descriptor")?;
        }
        if limits.counted.is_empty() {
            let keys = [
                ("response", node.response.as_ref().map(|response| response.line)),
                ("max_overshoot", line_of(&node.max_overshoot)),
                ("on_store_failure", line_of(&node.on_store_failure)),
                ("charge_denied", line_of(&node.charge_denied)),
            ];
            forbid(&keys, "on a descriptor that counts nothing, and is not inherited; move it beside a limit")?;
        }
        let inherited = self.domain_response.as_ref();
        let response = match &node.response {
            Some(own) => {
                Some(Arc::new(response::compile(own, inherited.map(|(config, _)| *config), &mut self.bodies)?))
            }
            None => inherited.map(|(_, response)| Arc::clone(response)),
        };
        let rule = Rule {
            index: self.rules.len() as u32,
            key: self.index.siblings_mut(parent, &node.key).key(),
            selector: selector::compile(node, notes)?,
            is_branch: limits.counted.is_empty() && !limits.unlimited && !node.descriptors.is_empty(),
            limits: limits.counted,
            unlimited: limits.unlimited,
            replaces: limits.replaces,
            shadow: node.shadow_mode,
            quota: node.quota_mode,
            metadata: node.metadata.clone().filter(|metadata| !metadata.is_empty()),
            penalty: node.penalty.as_ref().map(|config| penalty::compile(config)).transpose()?,
            response,
            detailed_metric: node.detailed_metric,
            value_to_metric: node.value_to_metric,
            file: Arc::clone(file),
            line: node.line,
            parent,
            shared: *node.share_threshold,
            grouping: selector::grouping(node)?,
        };
        if rule.is_branch && (rule.shadow || rule.quota) {
            let message = "children do not inherit `shadow_mode` or `quota_mode`; move it beside each limit";
            notes.insert(Problem::new(rule.line, message));
        }
        self.check_scale_keys(&rule, node)?;
        self.add_to_index(&rule, node)?;
        self.rules.push(rule);
        Ok(self.rules.len() as u32 - 1)
    }

    fn ancestors(&self, parent: Option<u32>) -> impl Iterator<Item = &Rule> {
        let rule = |index: Option<u32>| self.rules.get(index? as usize);
        std::iter::successors(rule(parent), move |child| rule(child.parent))
    }

    /// An entry that picks a node would split the count, or lead the request away from the limit.
    fn check_scale_keys(&self, rule: &Rule, node: &NodeConfig) -> Result<(), Problem> {
        for key in rule.limits.iter().flat_map(|limit| limit.scaled_by()) {
            let on_path = self.ancestors(rule.parent).chain([rule]).any(|level| *level.key == *key);
            if on_path || node.descriptors.iter().any(|child| child.key == key) {
                refuse!(
                    rule.line,
                    "{} scales this limit, but is also the key of this descriptor, a parent or a child; \
                     send the value to scale by under another key",
                    Quoted(key)
                );
            }
        }
        Ok(())
    }

    /// A shared counter is named by its text, so a `value` and a `regex` that read alike would count together.
    fn claim_text(&mut self, rule: &Rule) -> Result<(), Clash> {
        let text = match &rule.selector {
            Selector::Regex(text) => text,
            Selector::Value(text) if rule.shared => text,
            _ => return Ok(()),
        };
        let earlier = self.text_owners.insert((rule.parent, Arc::clone(&rule.key), text.clone()), rule.index);
        earlier.map_or(Ok(()), |earlier| Err(Clash(earlier)))
    }

    fn add_to_index(&mut self, rule: &Rule, node: &NodeConfig) -> Result<(), Problem> {
        let (parent, key, id) = (rule.parent, &rule.key, rule.index);
        let siblings = self.index.siblings_mut(parent, key);
        let normalize = siblings.normalize;
        let added = match &rule.selector {
            Selector::Any => self.index.add_key_only(parent, key, id),
            Selector::Value(text) => {
                let mut buffer = Buffer::new();
                self.index.add_value(parent, key, normalize.apply(text.as_bytes(), &mut buffer).0, id)
            }
            Selector::Cidr(ranges) => ranges.iter().try_for_each(|&range| siblings.add_range(range, id)),
            Selector::Regex(text) => {
                let line = line_of(&node.regex).unwrap_or(rule.line);
                siblings.add_pattern(self.regexes.get(text, normalize.lowercase, line)?, id);
                Ok(())
            }
        };
        let added = added.and_then(|()| self.claim_text(rule));
        added.map_err(|Clash(earlier)| {
            let earlier = &self.rules[earlier as usize];
            let what = match &rule.selector {
                Selector::Any => "no value".to_owned(),
                Selector::Cidr(_) => "one of these ranges".to_owned(),
                selector => format!("value {}", Quoted(selector.text())),
            };
            let (key, place) = (Quoted(key), Place(&earlier.file, earlier.line));
            let fix = "join the two, with `rate_limits` if you want several limits";
            Problem::new(rule.line, format_args!("key {key} with {what} is already defined at {place}; {fix}"))
        })
    }
}
