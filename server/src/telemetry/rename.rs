//! Makes a name and labels out of a dotted stat, as DogStatsD mogrifiers and statsd_exporter mappings do.

use std::sync::LazyLock;

use regex::Regex;

use super::readings::Labels;

#[derive(Debug)]
pub struct Rename {
    pattern: Regex,
    name: String,
    labels: Vec<(String, String)>,
}

impl Rename {
    /// In the name and the labels' values, `$1` stands for the pattern's first group.
    pub fn new(
        pattern: &str,
        name: &str,
        labels: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, regex::Error> {
        let labels = labels.into_iter().map(|(key, value)| (key, template(&value))).collect();
        Ok(Self { pattern: Regex::new(pattern)?, name: template(name), labels })
    }

    pub fn apply(&self, stat: &str) -> Option<(String, Labels)> {
        // Most patterns do not match, and finding that out is cheaper without the groups.
        let groups = self.pattern.is_match(stat).then(|| self.pattern.captures(stat))??;
        let fill = |template: &str| {
            let mut text = String::new();
            groups.expand(template, &mut text);
            text
        };
        Some((fill(&self.name), self.labels.iter().map(|(key, value)| (key.clone().into(), fill(value))).collect()))
    }
}

/// Without braces, `$1_total` would name a group `1_total`.
fn template(text: &str) -> String {
    static GROUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\d+)").expect("the expression is fixed and valid"));
    GROUP.replace_all(text, "$${$1}").into_owned()
}
