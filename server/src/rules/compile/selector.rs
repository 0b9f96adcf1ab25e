//! Which values a node takes, and which of them count together.

use std::collections::HashMap;

use ipnet::IpNet;

use super::{forbid, line_of};
use crate::rules::Selector;
use crate::rules::address::{self, Grouping};
use crate::rules::config::{At, CountPer, NodeConfig};
use crate::rules::diagnostic::{Notes, Problem, Quoted, refuse};
use crate::rules::pattern::Pattern;

const MAX_REGEXES: usize = 2_000;

pub fn compile(node: &At<NodeConfig>, notes: &mut Notes) -> Result<Selector, Problem> {
    let selector = match (node.value.value.as_str(), &node.cidr, &node.regex) {
        ("", None, None) => Selector::Any,
        (value, None, None) => Selector::Value(value.into()),
        ("", Some(list), None) if list.is_empty() => {
            refuse!(list.line, "`cidr` is empty; list a range, or remove the node")
        }
        ("", Some(list), None) => Selector::Cidr(list.iter().map(|text| range(text, notes)).collect::<Result<_, _>>()?),
        ("", None, Some(regex)) => Selector::Regex(regex.as_str().into()),
        _ => refuse!(node.line, "a descriptor takes only one of `value`, `cidr` and `regex`; split it in two"),
    };
    let is_pattern = node.regex.is_some() || selector.text().contains('*') || node.key.contains('*');
    if *node.share_threshold && (!is_pattern || node.cidr.is_some()) {
        let fix = if node.cidr.is_some() { "use `count_per: range`" } else { "add one, or remove it" };
        refuse!(node.share_threshold.line, "`share_threshold` needs a `value` with a `*`, or a `regex`; {fix}");
    }
    Ok(selector)
}

fn range(text: &At<String>, notes: &mut Notes) -> Result<IpNet, Problem> {
    let Some(range) = address::parse_range(text) else {
        refuse!(
            text.line,
            "{} is not an address range; write it like `192.0.2.0/24` or `2001:db8::/32`, and several as `[a, b]`",
            Quoted(text)
        );
    };
    if range != range.trunc() {
        let message =
            format!("`{range}` covers all of `{}`; write that, or drop the `/` part for one address", range.trunc());
        notes.insert(Problem::new(text.line, message));
    }
    Ok(range.trunc())
}

pub fn grouping(node: &NodeConfig) -> Result<Grouping, Problem> {
    let prefixes = [("ipv4_prefix", line_of(&node.ipv4_prefix)), ("ipv6_prefix", line_of(&node.ipv6_prefix))];
    if node.cidr.is_none() {
        forbid(&[("count_per", line_of(&node.count_per))], "without `cidr`; add that, or remove it")?;
    }
    if !node.value.is_empty() || node.regex.is_some() || *node.share_threshold {
        forbid(&prefixes, "beside `value`, `regex` or `share_threshold`; use it with `cidr`, or with the key alone")?;
    }
    if node.count_per.is_some_and(|per| *per == CountPer::Range) {
        forbid(&prefixes, "with `count_per: range`; keep one of them")?;
        return Ok(Grouping::WHOLE_RANGE);
    }
    let bits = |prefix: Option<At<u32>>, most: u8| match prefix {
        Some(bits) if *bits > most.into() => {
            refuse!(bits.line, "this prefix is longer than an address; use at most {most}")
        }
        _ => Ok(prefix.map(|bits| *bits as u8).filter(|&bits| bits < most)),
    };
    Ok(Grouping { ipv4: bits(node.ipv4_prefix, 32)?, ipv6: bits(node.ipv6_prefix, 128)? })
}

/// Compiles each distinct regex once.
#[derive(Default)]
pub struct Regexes(HashMap<(String, bool), Pattern>);

impl Regexes {
    pub fn get(&mut self, text: &str, any_case: bool, line: u32) -> Result<Pattern, Problem> {
        let key = (text.to_owned(), any_case);
        if let Some(known) = self.0.get(&key) {
            return Ok(known.clone());
        }
        if self.0.len() == MAX_REGEXES {
            refuse!(line, "more than {MAX_REGEXES} different regexes; use exact values or `*` patterns for some");
        }
        let pattern = Pattern::regex(text, any_case).map_err(|error| {
            // The library draws the regex over several lines, and ends with the cause.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Problem::new(line, format_args!("{} is not a usable regex: {cause}", Quoted(text)))
        })?;
        self.0.insert(key, pattern.clone());
        Ok(pattern)
    }
}
