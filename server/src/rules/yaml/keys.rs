//! Which of a mapping's keys count: repeated, misplaced and unknown ones.

use std::borrow::Cow;

use super::tree::{Kind, Node, Pair};
use crate::rules::config::places_of;
use crate::rules::diagnostic::{Notes, Problem, Quoted, refuse, suggest};

/// envoyproxy/ratelimit accepts these anywhere, so configs in use have them in odd places.
const TOLERATED_KEYS: [&str; 16] = [
    "domain",
    "descriptors",
    "key",
    "value",
    "rate_limit",
    "shadow_mode",
    "quota_mode",
    "share_threshold",
    "detailed_metric",
    "value_to_metric",
    "metadata",
    "unit",
    "requests_per_unit",
    "unlimited",
    "name",
    "replaces",
];
/// The config types that it has too.
const TOLERANT_TYPES: [&str; 4] = ["DomainConfig", "NodeConfig", "LimitConfig", "ReplacesConfig"];

pub type Field<'n, 'a> = (&'static str, Cow<'n, Node<'a>>);

/// The value of each of a config type's `fields` that is set and not null.
pub fn resolve<'n, 'a>(
    pairs: &'n [Pair<'a>],
    type_name: &str,
    fields: &'static [&'static str],
    notes: &mut Notes,
) -> Result<Vec<Field<'n, 'a>>, Problem> {
    let mut found: Vec<(&str, Vec<&Pair>)> = Vec::new();
    for pair in pairs {
        let Some(&field) = fields.iter().find(|&&field| field == pair.key) else {
            if !TOLERANT_TYPES.contains(&type_name) {
                return Err(stray(pair, fields));
            }
            check_ignored(pair, fields)?;
            let message = format_args!("`{}` is ignored here; {}", pair.key, advice(&pair.key, fields));
            notes.insert(Problem::new(pair.value.line, message));
            continue;
        };
        // Left blank, as by a template, either would turn an allow-list into one for everybody.
        if matches!((field, &pair.value.kind), ("cidr" | "regex", Kind::Null)) {
            refuse!(pair.value.line, "`{field}` is blank; fill it in, or remove it to match every value");
        }
        match found.iter_mut().find(|(name, _)| *name == field) {
            Some((_, writes)) => {
                if let Some(earlier) = writes.last().filter(|earlier| !earlier.inherited) {
                    notes.insert(repeated(earlier, pair));
                }
                writes.push(pair);
            }
            None => found.push((field, vec![pair])),
        }
    }
    Ok(found.into_iter().filter_map(|(field, writes)| Some((field, combine(&writes)?))).collect())
}

/// The last write wins, except that mappings combine key by key.
fn combine<'n, 'a>(writes: &[&'n Pair<'a>]) -> Option<Cow<'n, Node<'a>>> {
    let (last, earlier) = writes.split_last()?;
    let as_map = |pair: &&'n Pair<'a>| if let Kind::Map(pairs) = &pair.value.kind { Some(pairs) } else { None };
    match &last.value.kind {
        Kind::Null => None,
        Kind::Map(own) if !earlier.is_empty() => {
            let maps: Vec<_> = earlier.iter().rev().map_while(as_map).collect();
            let inherited = maps.into_iter().rev().flat_map(|pairs| pairs.iter().map(Pair::inherit));
            let mut node = last.value.clone();
            node.kind = Kind::Map(inherited.chain(own.iter().cloned()).collect());
            Some(Cow::Owned(node))
        }
        _ => Some(Cow::Borrowed(&last.value)),
    }
}

fn repeated(earlier: &Pair, later: &Pair) -> Problem {
    let fix = match &*later.key {
        "rate_limit" => "for several limits, list them under `rate_limits`",
        "key" => "remove one, or start a new descriptor with `-`",
        "domain" => "put `---` on a line between domains",
        _ => "remove one",
    };
    let message = format_args!("`{}` overrides the one on line {}; {fix}", later.key, earlier.value.line);
    Problem::new(later.value.line, message)
}

/// Only tolerated keys may be ignored, at any depth.
fn check_ignored(pair: &Pair, fields: &[&str]) -> Result<(), Problem> {
    if !TOLERATED_KEYS.contains(&&*pair.key) {
        return Err(stray(pair, fields));
    }
    let mut inside = if pair.key == "metadata" { Vec::new() } else { vec![&pair.value] };
    while let Some(node) = inside.pop() {
        match &node.kind {
            Kind::List(items) => inside.extend(items.iter()),
            Kind::Map(pairs) => {
                for inner in pairs.iter().filter(|inner| inner.key != "metadata") {
                    if !TOLERATED_KEYS.contains(&&*inner.key) {
                        let (key, inner, fix) = (&pair.key, Quoted(&inner.key), advice(&pair.key, fields));
                        refuse!(pair.value.line, "`{key}`, which holds {inner}, is in the wrong place; {fix}");
                    }
                    inside.push(&inner.value);
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn stray(pair: &Pair, fields: &[&str]) -> Problem {
    let fault = if places_of(&pair.key).is_some() { "is in the wrong place" } else { "is not a known key" };
    Problem::new(pair.value.line, format_args!("{} {fault}; {}", Quoted(&pair.key), advice(&pair.key, fields)))
}

fn advice(key: &str, fields: &[&str]) -> String {
    match places_of(key) {
        Some(places) => format!("it belongs in {places}"),
        None if key == "apiVersion" => "this looks like a Kubernetes object: give the file that it holds".to_owned(),
        None if key.starts_with("burst") => {
            "for bursts, give the limit `algorithm: token_bucket` and `burst`".to_owned()
        }
        None => suggest(key, fields),
    }
}
