use ration_proto::v1;

use super::*;
use crate::rules::{Options, Source};

const RULES: &str = "\
domain: shop
descriptors:
- key: route
  value: /login
  descriptors:
  - key: user
    rate_limit: {unit: minute, requests_per_unit: 5}
- key: plan
  value: free
  rate_limit: {name: basic, unit: hour, requests_per_unit: 100}
- key: vip
  rate_limit: {unit: hour, requests_per_unit: 900, replaces: [{name: basic}]}
- key: path
  value: /api/*
";

/// Each descriptor is written `key=value,key=value`.
async fn explained(domain: &str, descriptors: &[&str]) -> Vec<Explanation> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("shop.yaml"), RULES).unwrap();
    let files = Source { path: folder.path().into(), skip_dot_files: true }.read().unwrap();
    let entry = |pair: &str| pair.split_once('=').map(|(key, value)| ration_proto::Entry::new(key, value)).unwrap();
    let descriptor = |text: &&str| v1::Descriptor { entries: text.split(',').map(entry).collect(), cost: None };
    let request =
        CheckRequest { domain: domain.into(), descriptors: descriptors.iter().map(descriptor).collect(), cost: None };
    explain_offline(Rules::compile(&files, &Options::default()).unwrap().0, request).await.unwrap().explanations
}

fn written(key: Key) -> String {
    let entries = key.entries.iter().map(|entry| [&entry.key[..], &entry.value].join(&b'='));
    String::from_utf8(entries.collect::<Vec<_>>().join(&b',')).unwrap()
}

#[tokio::test]
async fn each_slip_gets_its_cause_the_nearest_rule_and_a_repair() {
    let login = Some("route=/login,user=Al");
    let cases = [
        ("shop", "route=/login,user=Al", Cause::Matched, Some(6), None, None),
        ("Shop", "route=/login,user=Al", Cause::UnknownDomain, Some(6), None, login),
        ("billing", "route=/login,user=Al", Cause::UnknownDomain, None, None, None),
        ("shop", "Route=/LOGIN ,USER=Al", Cause::LetterCase, Some(6), Some(0), login),
        ("shop", "path=/API/x", Cause::LetterCase, Some(13), Some(0), Some("path=/api/x")),
        ("shop", "user=Al,route=/login", Cause::WrongOrder, Some(6), Some(0), login),
        ("shop", "route=/login,user=Al,method=GET", Cause::ExtraEntry, Some(6), Some(2), login),
        ("shop", "host=a,route=/login,user=Al", Cause::ExtraEntry, Some(6), Some(0), login),
        ("shop", "route=/login,user=Al,a=1,b=2", Cause::ExtraEntry, Some(6), Some(2), login),
        ("shop", "route=/login", Cause::MissingEntry, Some(6), None, None),
        ("shop", "user=Al", Cause::MissingEntry, Some(6), Some(0), None),
        ("shop", "route=/login,usr=Al", Cause::UnknownKey, Some(6), Some(1), login),
        ("shop", "route=/logni,user=Al", Cause::UnknownValue, Some(6), Some(0), login),
        ("shop", "plan=enterprise", Cause::UnknownValue, Some(8), Some(0), None),
        ("shop", "zzz=1", Cause::UnknownKey, None, Some(0), None),
    ];
    for (domain, descriptor, cause, line, stopped_at, suggestion) in cases {
        let found = explained(domain, &[descriptor]).await.remove(0);
        assert_eq!(
            (
                found.cause(),
                found.rule.map(|rule| rule.line),
                found.stopped_at,
                found.suggestion.map(written).as_deref()
            ),
            (cause, line, stopped_at, suggestion),
            "{domain} {descriptor}: {}",
            found.reason
        );
    }
}

#[tokio::test]
async fn a_limit_that_another_descriptor_replaces_is_said_not_to_count() {
    assert_eq!(explained("shop", &["plan=free"]).await[0].outcome, "allowed: 100 of 100 left");
    assert!(explained("shop", &["plan=free", "vip=al"]).await[0].outcome.contains("replaces"));
}

#[tokio::test]
async fn the_search_for_an_order_ends_on_the_longest_descriptor() {
    let descriptor = ["route=/login", "user=al"].repeat(32).join(",");
    assert_eq!(explained("shop", &[&descriptor]).await[0].cause(), Cause::ExtraEntry);
}
