//! The admin API's answers, as text for a terminal. Callers' text is escaped, so it cannot drive the terminal.

use ration_proto::admin::explanation::Cause;
use ration_proto::admin::*;
use ration_proto::v1::Descriptor;
use ration_proto::well_known::Timestamp;

use crate::cli::question::written;

/// A longer cell does not widen its column.
const WIDEST_COLUMN: usize = 60;

pub fn explanations(response: &ExplainResponse) -> String {
    let mut parts: Vec<_> = response.explanations.iter().map(explanation).collect();
    if parts.len() > 1 {
        parts.push(format!("the request would be {}", if response.allowed { "allowed" } else { "denied" }));
    }
    parts.join("\n\n")
}

fn explanation(found: &Explanation) -> String {
    let is_matched = found.cause() == Cause::Matched;
    let mut rows = vec![["  outcome".to_owned(), found.outcome.clone()]];
    let mut add = |label: &str, text| rows.push([format!("  {label}"), text]);
    if !is_matched {
        add("no match", found.reason.clone());
    }
    if let Some(rule) = &found.rule {
        let text = format!("{}:{}  {}  ({})", rule.file, rule.line, rule.path, rule.summary);
        add(if is_matched { "rule" } else { "nearest" }, text);
    }
    if found.suggestion.is_some() {
        add("try", key(&found.suggestion));
    }
    for counter in found.counters.iter().flat_map(|counters| &counters.counters) {
        let until = counter.resets_at.map(|at| format!(" until {}", time(Some(at)))).unwrap_or_default();
        add("counter", format!("{}  {}{until}  ({})", counter.name, usage(counter), counted(counter)));
    }
    format!("{}\n{}", key(&found.key), aligned(rows))
}

pub fn status(status: &ReplicaStatus) -> String {
    let store = match (status.store(), status.store_latency_ms) {
        (Store::Up, Some(latency)) => format!("up, {latency:.2} ms a batch"),
        (Store::Up, None) => "up".to_owned(),
        (Store::Down, _) => "DOWN".to_owned(),
        _ => "not configured".to_owned(),
    };
    let health = if status.healthy { "healthy" } else { "UNHEALTHY" };
    let stale = if status.config_stale { "; STALE: a later config was refused, and the log says why" } else { "" };
    let mut rows = vec![
        ("replica", format!("{}, version {}, {health}", status.replica, status.version)),
        ("fleet", format!("{} replica(s)", status.replicas)),
        ("redis", store),
        ("rules", format!("{} for {}{stale}", status.config_version, status.domains.join(", "))),
    ];
    if let Some(Totals { decisions, waited, outage_decisions, counters, counter_bytes, .. }) = status.totals {
        rows.push((
            "decisions",
            format!("{decisions}; {waited} waited for Redis, {outage_decisions} by outage policy"),
        ));
        rows.push(("counters", format!("{counters} in {counter_bytes} bytes")));
    }
    aligned(rows.into_iter().map(|(label, text)| [label.to_owned(), text]).collect())
}

pub fn rules(response: &ListRulesResponse) -> String {
    let row = |rule: &Rule| {
        [rule.domain.clone(), rule.path.clone(), rule.summary.clone(), format!("{}:{}", rule.file, rule.line)]
    };
    table(["DOMAIN", "RULE", "LIMITS", "SOURCE"], response.rules.iter().map(row))
}

pub fn unmatched(response: &ListUnmatchedResponse) -> String {
    let row = |Unmatched { sighting, explanation }: &Unmatched| {
        let seen = sighting.as_ref()?;
        Some([seen.count.to_string(), time(seen.last_seen), key(&seen.key), explanation.as_ref()?.reason.clone()])
    };
    let rows = table(["CALLS", "LAST SEEN", "DESCRIPTOR", "WHY"], response.unmatched.iter().filter_map(row));
    format!("Unmatched on this replica:\n{rows}")
}

pub fn top(response: &ListTopKeysResponse) -> String {
    let list = |heading, keys: &[Sighting]| {
        table([heading, "KEY"], keys.iter().map(|seen| [seen.count.to_string(), key(&seen.key)]))
    };
    let (consumers, denied) = (list("SPENT", &response.consumers), list("DENIED", &response.denied));
    format!(
        "On this replica, in the last {} s.\n\nTop consumers:\n{consumers}\n\nMost denied:\n{denied}",
        response.seconds
    )
}

pub fn counters(response: &Counters) -> String {
    let row = |counter: &Counter| [counter.name.clone(), usage(counter), time(counter.resets_at), counted(counter)];
    let mut text = table(["COUNTER", "USED", "RESETS", "WHAT"], response.counters.iter().map(row));
    text.extend(response.truncated.then_some("\nThere are more: narrow the list with --prefix, or raise --most."));
    text.extend(
        (response.store() == Store::Down).then_some("\nRedis did not answer: these are this replica's counts."),
    );
    text
}

pub fn overrides(response: &ListOverridesResponse) -> String {
    let row = |own: &Override| [key(&own.key), own.summary.clone(), own.window.clone(), time(own.until)];
    table(["KEY", "LIMIT", "WINDOW", "UNTIL"], response.overrides.iter().map(row))
}

pub fn modes(response: &ListModesResponse) -> String {
    let row = |mode: &Mode| {
        [mode.name.clone(), if mode.on { "on" } else { "off" }.to_owned(), time(mode.until), mode.domains.join(", ")]
    };
    table(["MODE", "STATE", "UNTIL", "DOMAINS"], response.modes.iter().map(row))
}

fn usage(counter: &Counter) -> String {
    counter.limit.map_or_else(|| counter.used.to_string(), |limit| format!("{} of {limit}", counter.used))
}

fn counted(counter: &Counter) -> String {
    format!("{}{}", counter.summary, if counter.overridden { ", by an override" } else { "" })
}

fn key(key: &Option<Key>) -> String {
    let Key { domain, entries } = key.clone().unwrap_or_default();
    format!("{} {}", domain.escape_debug(), written(&Descriptor { entries, cost: None }))
}

fn time(time: Option<Timestamp>) -> String {
    time.and_then(|time| jiff::Timestamp::from_second(time.seconds).ok())
        .map_or_else(|| "-".to_owned(), |time| time.to_string())
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    if rows.len() == 1 { "none".to_owned() } else { aligned(rows) }
}

fn aligned<const N: usize>(rows: Vec<[String; N]>) -> String {
    let lengths = |column: usize| rows.iter().map(move |row| row[column].chars().count());
    let widths: [_; N] =
        std::array::from_fn(|column| lengths(column).filter(|&length| length <= WIDEST_COLUMN).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
