//! Finds why a descriptor matches no rule, by trying small repairs on it.

use ration_proto::admin::explanation::Cause;

use crate::admin::rules::node_in_words;
use crate::entry::Entry;
use crate::rules::{Domain, Rule, Selector, Step};

/// These bound the work on a long descriptor or a wide config.
const MOST_TRIES: usize = 256;
const MOST_COMPARED: usize = 2000;
const LONGEST_COMPARED: usize = 128;
const MOST_NAMED: usize = 6;
/// How alike two words must be for one to pass as a slip for the other.
const LEAST_LIKENESS: f64 = 0.5;

pub struct Finding<'r> {
    pub cause: Cause,
    pub reason: String,
    pub rule: Option<&'r Rule>,
    pub stopped_at: Option<usize>,
    pub repaired: Option<Vec<Entry>>,
}

pub fn matched<'r>(domain: &'r Domain, entries: &[Entry]) -> Option<&'r Rule> {
    domain.find_rule(entries).map(|found| found.rule)
}

/// The last node reached, and the entry that found none under it.
fn walk<'r>(domain: &'r Domain, entries: &[Entry]) -> (Option<&'r Rule>, Option<usize>) {
    let steps = domain.trace(entries);
    let reached = steps.iter().rev().find_map(|step| if let Step::Matched(rule) = step { Some(*rule) } else { None });
    (reached, steps.iter().position(|step| matches!(step, Step::Stopped)))
}

pub fn find<'r>(domain: &'r Domain, entries: &[Entry]) -> Finding<'r> {
    let (reached, stopped_at) = walk(domain, entries);
    let finding = |cause, reason, rule| Finding { cause, reason, rule, stopped_at, repaired: None };
    let repair = |cause, reason, repaired: Vec<Entry>| {
        let rule = matched(domain, &repaired);
        Finding { repaired: rule.map(|_| repaired), ..finding(cause, reason, rule) }
    };
    let Some(at) = stopped_at else {
        return match matched(domain, entries) {
            Some(rule) => finding(Cause::Matched, "every entry matches".to_owned(), Some(rule)),
            None => {
                let reason = format!("the descriptor ends too soon: {}", expected(domain, reached));
                finding(Cause::MissingEntry, reason, first_rule(domain, reached))
            }
        };
    };
    let entry = &entries[at];
    let stop = format!("matching stopped at {}", entry_in_words(entries, at));
    if let Some(repaired) = respelled(domain, entries) {
        return repair(Cause::LetterCase, format!("{stop}: letter case or spaces differ from the rule"), repaired);
    }
    let mut order = Vec::new();
    if reorder(domain, &mut order, &mut entries.to_vec(), &mut { MOST_TRIES }) {
        return repair(Cause::WrongOrder, format!("{stop}: the entries are in the wrong order"), order);
    }

    let siblings = || domain.children(reached);
    let with_key = || siblings().filter(|node| node.key.as_bytes() == entry.key);
    let with_entry = |new: Entry| [&entries[..at], &[new], &entries[at + 1..]].concat();
    if let Some(first) = with_key().next() {
        let near = closest(&entry.value, with_key(), |node| exact_value(node).unwrap_or_default());
        let reason = format!("{stop}: no rule takes that value; {}", expected_of(with_key()));
        let repaired = near.and_then(exact_value).map(|value| with_entry(Entry::new(&entry.key, value)));
        let found = repair(Cause::UnknownValue, reason, repaired.unwrap_or_default());
        return Finding { rule: found.rule.or_else(|| first_rule(domain, near.or(Some(first)))), ..found };
    }
    let near = closest(&entry.key, siblings(), |node| &node.key);
    let unknown_key = format!("{stop}: no rule takes that key here; {}", expected(domain, reached));
    let renamed = near.map(|node| with_entry(Entry::new(&*node.key, &entry.value)));
    if let Some(repaired) = renamed.filter(|repaired| matched(domain, repaired).is_some()) {
        return repair(Cause::UnknownKey, unknown_key, repaired);
    }
    for extra in (0..=at).rev() {
        let repaired = [&entries[..extra], &entries[extra + 1..]].concat();
        if matched(domain, &repaired).is_some() {
            let which = if extra == at { "it".to_owned() } else { entry_in_words(entries, extra) };
            return repair(Cause::ExtraEntry, format!("{stop}: {which} is one entry too many"), repaired);
        }
    }
    if matched(domain, &entries[..at]).is_some() {
        let reason = format!("{stop}: the last {} entries are too many", entries.len() - at);
        return repair(Cause::ExtraEntry, reason, entries[..at].to_vec());
    }
    let under =
        |skipped| Some((skipped, domain.children(Some(skipped)).find(|node| node.key.as_bytes() == entry.key)?));
    if let Some((skipped, node)) = siblings().find_map(under) {
        let reason = format!("{stop}: an entry for {} must come before it", node_in_words(skipped));
        return finding(Cause::MissingEntry, reason, first_rule(domain, Some(node)));
    }
    finding(Cause::UnknownKey, unknown_key, near.or(reached).and_then(|node| first_rule(domain, Some(node))))
}

/// The descriptor with the rules' letter case and spacing, if it then matches.
fn respelled(domain: &Domain, entries: &[Entry]) -> Option<Vec<Entry>> {
    let mut entries = entries.to_vec();
    while let (reached, Some(at)) = walk(domain, &entries) {
        let (key, value) = (plain(&entries[at].key), plain(&entries[at].value));
        let nodes = domain.children(reached).filter(|node| plain(node.key.as_bytes()) == key);
        let spellings = nodes.flat_map(|node| {
            let configured = exact_value(node).filter(|exact| plain(exact.as_bytes()) == value).map(str::as_bytes);
            let is_exact = exact_value(node).is_some_and(|exact| !exact.contains('*'));
            let own = [&entries[at].value[..], value.as_bytes()].map(|own| (!is_exact).then_some(own));
            [configured].into_iter().chain(own).flatten().map(|value| Entry::new(&*node.key, value))
        });
        let goes_on = |entry: &Entry| walk(domain, &[&entries[..at], std::slice::from_ref(entry)].concat()).1.is_none();
        let respelled = spellings.take(MOST_NAMED).find(goes_on)?;
        entries[at] = respelled;
    }
    matched(domain, &entries).map(|_| entries)
}

/// Moves the `rest` onto `order` in a sequence that matches, if there is one.
fn reorder(domain: &Domain, order: &mut Vec<Entry>, rest: &mut Vec<Entry>, tries: &mut usize) -> bool {
    for at in 0..rest.len() {
        let Some(left) = tries.checked_sub(1) else { return false };
        *tries = left;
        order.push(rest.remove(at));
        if walk(domain, order).1.is_none() && reorder(domain, order, rest, tries) {
            return true;
        }
        rest.splice(at..at, order.pop());
    }
    rest.is_empty() && matched(domain, order).is_some()
}

/// The candidate whose name is most like `word`, if any is much like it.
pub fn closest<'c, T>(
    word: &[u8],
    candidates: impl Iterator<Item = &'c T>,
    name: impl Fn(&'c T) -> &'c str,
) -> Option<&'c T> {
    let word = plain(&word[..word.len().min(LONGEST_COMPARED)]);
    let short = candidates.take(MOST_COMPARED).filter(|&candidate| name(candidate).len() <= LONGEST_COMPARED);
    let likeness = |candidate| strsim::normalized_damerau_levenshtein(&word, &plain(name(candidate).as_bytes()));
    let alike = short.map(|candidate| (likeness(candidate), candidate)).filter(|(score, _)| *score >= LEAST_LIKENESS);
    alike.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

fn plain(text: &[u8]) -> String {
    String::from_utf8_lossy(text).trim().to_lowercase()
}

fn exact_value(node: &Rule) -> Option<&str> {
    if let Selector::Value(value) = &node.selector { Some(value) } else { None }
}

/// `node` if a descriptor can end there, or else the first such node under it.
fn first_rule<'r>(domain: &'r Domain, node: Option<&'r Rule>) -> Option<&'r Rule> {
    domain.rules().skip(node.map_or(0, |node| node.index as usize)).find(|rule| !rule.is_branch)
}

fn entry_in_words(entries: &[Entry], at: usize) -> String {
    let [key, value] = [&entries[at].key, &entries[at].value].map(|text| String::from_utf8_lossy(text));
    format!("entry {} ({:?})", at + 1, format!("{key}={value}"))
}

fn expected(domain: &Domain, parent: Option<&Rule>) -> String {
    expected_of(domain.children(parent))
}

fn expected_of<'r>(mut nodes: impl Iterator<Item = &'r Rule>) -> String {
    let named: Vec<_> = nodes.by_ref().take(MOST_NAMED).map(node_in_words).collect();
    match (named.join(" or "), nodes.count()) {
        _ if named.is_empty() => "expected no more entries".to_owned(),
        (named, 0) => format!("expected {named}"),
        (named, more) => format!("expected {named} or one of {more} more"),
    }
}
