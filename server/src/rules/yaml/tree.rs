//! YAML as a tree that knows its lines, with aliases shared and `<<` applied.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, Tag};

use super::scalar::is_odd_space;
use crate::rules::diagnostic::{Notes, Problem, Quoted, refuse};

const MAX_DEPTH: u8 = 100;
/// Roughly the bytes that the config types may take once every alias is written out.
const MAX_WEIGHT: usize = 512 << 20;
const SCALAR_WEIGHT: usize = 32;
const COLLECTION_WEIGHT: usize = 256;

#[derive(Clone)]
pub struct Node<'a> {
    pub line: u32,
    /// Whether this node or one inside it has an anchor.
    pub has_anchor: bool,
    depth: u8,
    pub kind: Kind<'a>,
}

#[derive(Clone)]
pub enum Kind<'a> {
    Null,
    Plain(Cow<'a, str>),
    Quoted(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    /// In rising precedence: of two pairs with one key, the later wins.
    Map(Rc<[Pair<'a>]>),
}

#[derive(Clone)]
pub struct Pair<'a> {
    pub key: Cow<'a, str>,
    /// Its line is the key's.
    pub value: Node<'a>,
    /// Whether it came from another mapping, so that overriding it is no mistake.
    pub inherited: bool,
}

/// The weight read so far, over all files.
#[derive(Default)]
pub struct Budget(usize);

impl Budget {
    fn spend(&mut self, weight: usize, line: u32) -> Result<(), Problem> {
        self.0 += weight;
        if self.0 > MAX_WEIGHT {
            refuse!(line, "the config is too large once its aliases are written out; use fewer rules or aliases");
        }
        Ok(())
    }
}

/// A collection whose end has not come yet.
struct Open {
    line: u32,
    anchor: usize,
    first_child: usize,
    weight_before: usize,
}

/// The root of each document.
pub fn parse<'a>(text: &'a str, budget: &mut Budget, notes: &mut Notes) -> Result<Vec<Node<'a>>, Problem> {
    let mut anchors: HashMap<usize, (Node, usize)> = HashMap::new();
    let mut open: Vec<Open> = Vec::new();
    let mut done: Vec<Node> = Vec::new();
    for event in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
        let (event, span) = event.map_err(|error| {
            let (line, column) = (error.marker().line() as u32, error.marker().col() + 1);
            let fix = syntax_advice(text, line);
            Problem::new(line, format_args!("invalid YAML at column {column}: {}; {fix}", error.info()))
        })?;
        let line = span.start.line() as u32;
        if let Some(tag) = event.tag() {
            check_tag(tag, line, notes)?;
        }
        let mut weight_before = budget.0;
        let (mut node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                budget.spend(SCALAR_WEIGHT + value.len(), line)?;
                let is_text = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let kind = match &*value {
                    _ if is_text => Kind::Quoted(value),
                    "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
                    _ => Kind::Plain(value),
                };
                (Node { line, has_anchor: false, depth: 0, kind }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, weight)) = anchors.get(&anchor_id) else {
                    refuse!(line, "this alias is inside the anchor it names; move it out");
                };
                budget.spend(*weight, line)?;
                (Node { line, ..node.clone() }, 0)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                budget.spend(COLLECTION_WEIGHT, line)?;
                open.push(Open { line, anchor: anchor_id, first_child: done.len(), weight_before });
                check_depth(open.len(), line)?;
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(start) = open.pop() else { continue };
                let children = &done[start.first_child..];
                let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
                check_depth(depth.into(), start.line)?;
                let has_anchor = children.iter().any(|child| child.has_anchor);
                let children = done.drain(start.first_child..);
                let is_map = matches!(event, Event::MappingEnd { .. });
                let kind = if is_map { Kind::Map(pairs(children)?) } else { Kind::List(children.collect()) };
                weight_before = start.weight_before;
                (Node { line: start.line, has_anchor, depth, kind }, start.anchor)
            }
            _ => continue,
        };
        if anchor != 0 {
            node.has_anchor = true;
            anchors.insert(anchor, (node.clone(), budget.0 - weight_before));
        }
        done.push(node);
    }
    Ok(done)
}

fn syntax_advice(text: &str, line: u32) -> String {
    // The parser may stumble a line after the cause.
    let mut nearby = text.lines().zip(1..=line).skip(line.saturating_sub(2) as usize);
    match nearby.find(|(text, _)| text.contains(is_odd_space)) {
        Some((_, at)) => format!("line {at} has a no-break or invisible space, so retype its spaces"),
        None => "check the indentation, and put single quotes around text that starts with `*`, or holds `: ` or a backslash".to_owned(),
    }
}

fn check_depth(depth: usize, line: u32) -> Result<(), Problem> {
    if depth > MAX_DEPTH.into() {
        refuse!(line, "lists and mappings nest more than {MAX_DEPTH} deep; flatten them");
    }
    Ok(())
}

fn check_tag(tag: &Tag, line: u32, notes: &mut Notes) -> Result<(), Problem> {
    if tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|suffix| suffix == "binary") {
        refuse!(line, "`!!binary` is not supported; write the value as text");
    }
    if tag.handle().starts_with('!') {
        let tag = tag.original();
        notes.insert(Problem::new(line, format_args!("the tag {} is ignored; quote it if it is text", Quoted(&tag))));
    }
    Ok(())
}

/// A mapping's own keys beat merged ones wherever `<<` stands, and in `<<: [*a, *b]`, a beats b.
fn pairs<'a>(mut keys_and_values: impl ExactSizeIterator<Item = Node<'a>>) -> Result<Rc<[Pair<'a>]>, Problem> {
    let mut merged = Vec::new();
    let mut own = Vec::with_capacity(keys_and_values.len() / 2);
    while let (Some(key), Some(value)) = (keys_and_values.next(), keys_and_values.next()) {
        match key.kind {
            Kind::Plain(text) if text == "<<" => {
                let sources = if let Kind::List(items) = &value.kind { items } else { std::slice::from_ref(&value) };
                for source in sources.iter().rev() {
                    let Kind::Map(pairs) = &source.kind else {
                        refuse!(key.line, "`<<` takes a mapping or a list of mappings, such as `<<: *defaults`");
                    };
                    merged.extend(pairs.iter().map(Pair::inherit));
                }
            }
            Kind::Plain(text) | Kind::Quoted(text) => {
                own.push(Pair { key: text, value: Node { line: key.line, ..value }, inherited: false });
            }
            _ => refuse!(key.line, "a key must be text; quote it, or fill in the template that this file is"),
        }
    }
    Ok(merged.into_iter().chain(own).collect())
}

impl Pair<'_> {
    pub fn inherit(&self) -> Self {
        Self { inherited: true, ..self.clone() }
    }
}

impl Node<'_> {
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Plain(text) | Kind::Quoted(text) => Some(text),
            _ => None,
        }
    }
}
