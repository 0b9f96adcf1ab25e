mod limits;
mod matching;
mod refusals;
mod responses;
mod sources;
mod spelling;

use super::*;
use crate::entry::Entry;

fn compile_file(text: &str) -> Result<(Rules, Vec<Warning>), ConfigError> {
    Rules::compile(&Files::single("f.yaml", text), &Options::default())
}

/// Domain `d` with these nodes, which start on line 3.
fn in_domain(nodes: &str) -> String {
    format!("domain: d\ndescriptors:\n{nodes}")
}

/// Compiles a file that must draw no warning.
#[track_caller]
fn domain_of(text: &str) -> Domain {
    let (mut rules, warnings) = compile_file(text).unwrap();
    assert_eq!(warnings, []);
    rules.domains.remove(0)
}

#[track_caller]
fn domain(nodes: &str) -> Domain {
    domain_of(&in_domain(nodes))
}

/// From `key=value,key=value`.
fn entries(text: &str) -> Vec<Entry> {
    text.split(',').filter_map(|entry| entry.split_once('=')).map(|(key, value)| Entry::new(key, value)).collect()
}

/// The line of the node that a descriptor matches.
fn line(domain: &Domain, descriptor: &str) -> Option<u32> {
    domain.find(&entries(descriptor)).map(|found| found.rule.line)
}

#[track_caller]
fn counter(domain: &Domain, descriptor: &str) -> String {
    domain.find(&entries(descriptor)).unwrap().counter.to_string()
}

#[track_caller]
fn rule<'a>(domain: &'a Domain, descriptor: &str) -> &'a Rule {
    domain.find(&entries(descriptor)).unwrap().rule
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/config.schema.json");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, json_schema()).unwrap();
    }
    let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let published = std::fs::read_to_string(path).unwrap();
    assert!(parse(&published) == parse(&json_schema()), "run this test again with UPDATE_DOCS=1");
}

#[test]
fn the_manual_names_every_key_and_its_examples_compile() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/config.md")).unwrap();
    let examples: Vec<_> = manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(examples.len() > 5);
    for example in examples {
        let _ = if example.starts_with("- ") { domain(example) } else { domain_of(example) };
    }
    let schema: serde_json::Value = serde_json::from_str(&json_schema()).unwrap();
    let types = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    for key in types.filter_map(|config| config["properties"].as_object()).flat_map(|keys| keys.keys()) {
        assert!(manual.contains(&format!("`{key}`")), "`{key}` is not in the manual");
    }
}

#[test]
fn typed_documents_compile_without_yaml() {
    use config::{DomainConfig, LimitConfig, NodeConfig};
    let compile = |unit: &str| {
        let limit =
            LimitConfig { unit: Some(unit.to_owned().into()), requests_per_unit: Some(7), ..Default::default() };
        let node = NodeConfig { key: "user".into(), rate_limit: Some(Box::new(limit.into())), ..Default::default() };
        let config =
            DomainConfig { domain: "d".to_owned().into(), descriptors: vec![node.into()], ..Default::default() };
        Rules::from_documents(vec![Document { file: "resource".into(), config: config.into() }], &Options::default())
    };
    let (rules, _) = compile("HOUR").unwrap();
    assert_eq!(rule(rules.domain("d").unwrap(), "user=a").limits[0].requests_per_unit, 7);
    assert!(compile("UNKNOWN").unwrap_err().to_string().starts_with("resource: `UNKNOWN` is not a unit"));
}
