//! A statsd_exporter mapping file, which gives the reference's stats other names in Prometheus.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::ErrorKind;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;
use tracing::{info, warn};

use super::MILLISECONDS;
use super::readings::{Reading, Value, safe_name};
use super::rename::Rename;
use crate::log_target::LIFECYCLE;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    defaults: Item,
    mappings: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    r#match: String,
    match_type: Option<MatchType>,
    match_metric_type: Option<Kind>,
    action: Option<Action>,
    name: String,
    labels: BTreeMap<String, Json>,
    scale: Option<f64>,
    #[serde(flatten)]
    others: BTreeMap<String, Json>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum MatchType {
    Glob,
    Regex,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Counter,
    Gauge,
    #[serde(alias = "timer")]
    Observer,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Action {
    Map,
    Drop,
}

/// Globs first, as statsd_exporter tries them.
pub struct Mapping(Vec<(Rename, Item)>);

impl Mapping {
    /// None if the file gives no mapping, so that the built-in one applies. Names in a dashboard are no
    /// reason to stop limiting, so a bad file is only logged.
    pub fn load(path: &Path) -> Option<Self> {
        let file = path.display();
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                info!(target: LIFECYCLE, "there is no {file}, so metrics have their built-in names");
                return None;
            }
            read => read,
        };
        let parsed = bytes.map_err(Into::into).and_then(|bytes| Self::parse(&bytes));
        let mapping =
            parsed.inspect_err(|error| warn!("cannot use {file}, so metrics have their built-in names: {error}"));
        mapping.ok().filter(|mapping| !mapping.0.is_empty())
    }

    fn parse(bytes: &[u8]) -> Result<Self, Box<dyn Error>> {
        let File { defaults, mut mappings } =
            serde_json::from_value::<Option<_>>(crate::rules::read_yaml(bytes)?)?.unwrap_or_default();
        let keys = mappings.iter().chain([&defaults]).flat_map(|item| &item.others);
        let is_ignored = |(key, value): &(&String, &Json)| *key != "help" && *value != "histogram";
        let ignored: BTreeMap<_, _> = keys.filter(is_ignored).collect();
        if !ignored.is_empty() {
            let keys = ignored.into_keys().cloned().collect::<Vec<_>>().join(", ");
            warn!(
                "these keys of PROMETHEUS_MAPPER_YAML have no effect, since timers are histograms with fixed buckets: {keys}"
            );
        }
        let is_regex = |item: &Item| item.match_type.or(defaults.match_type) == Some(MatchType::Regex);
        mappings.sort_by_key(is_regex);
        let compile = |item: Item| {
            if item.r#match.is_empty() || (item.name.is_empty() && item.action != Some(Action::Drop)) {
                return Err("each mapping needs a `match` and a `name`".into());
            }
            let glob = || format!("^{}$", regex::escape(&item.r#match).replace(r"\*", "([^.]*)"));
            let pattern = if is_regex(&item) { item.r#match.clone() } else { glob() };
            let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let labels = item.labels.iter().map(|(key, value)| (safe_name(key), text(value)));
            Ok((Rename::new(&pattern, &item.name, labels)?, item))
        };
        mappings.into_iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// None if the mapping drops it.
    pub fn apply(&self, mut reading: Reading) -> Option<Reading> {
        if !reading.is_inherited() {
            return Some(reading);
        }
        let kind = match reading.value {
            Value::Counter(_) => Kind::Counter,
            Value::Gauge(_) => Kind::Gauge,
            Value::Timer(..) => Kind::Observer,
        };
        let mut candidates = self.0.iter().filter(|(_, item)| item.match_metric_type.is_none_or(|only| only == kind));
        let found = candidates.find_map(|(rename, item)| Some((rename.apply(&reading.stat)?, item)));
        if found.as_ref().is_some_and(|(_, item)| item.action == Some(Action::Drop)) {
            return None;
        }
        let scale = found.as_ref().and_then(|(_, item)| item.scale);
        let (name, labels) = found.map_or_else(|| (reading.stat.clone(), Vec::new()), |(renamed, _)| renamed);
        // Timers are in milliseconds until scaled, but a name that promises seconds is not given those.
        if let Value::Timer(_, unit) = &mut reading.value
            && (scale.is_some() || !name.ends_with("_seconds"))
        {
            *unit = MILLISECONDS * scale.unwrap_or(1.0);
        }
        Some(Reading { name: safe_name(&name).into(), labels, ..reading })
    }
}
