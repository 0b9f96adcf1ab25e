//! The ways that YAML lets a config be written.

use serde_json::json;

use super::*;

#[track_caller]
fn count(domain: &Domain, descriptor: &str) -> u32 {
    rule(domain, descriptor).limits[0].requests_per_unit
}

/// Compiles a file whose warnings must be on these lines, with these words.
#[track_caller]
fn warned(text: &str, expected: &[(u32, &str)]) -> Domain {
    let (mut rules, warnings) = compile_file(text).unwrap();
    let is_expected =
        |(warning, (line, words)): (&Warning, &(u32, &str))| warning.line == *line && warning.message.contains(words);
    assert!(warnings.len() == expected.len() && warnings.iter().zip(expected).all(is_expected), "{warnings:#?}");
    rules.domains.remove(0)
}

#[test]
fn text_is_taken_as_written() {
    for text in ["404", "007", "0x1F", "True", "no", "2030-01-02", "2.10", "1e3", "08", "99999999999999999999"] {
        let d = domain(&format!("- {{key: {text}, value: {text}}}"));
        assert_eq!(counter(&d, &format!("{text}={text}")), format!("d:{text}={text}"));
    }
}

#[test]
fn null_leaves_the_default_unless_it_is_quoted() {
    for null in ["", "~", "null", "Null", "NULL"] {
        let d = domain(&format!(
            "- key: k\n  value: {null}\n  rate_limit: {null}\n  descriptors: {null}\n  shadow_mode: {null}"
        ));
        assert!(!rule(&d, "k=any").has_rate_limit());
    }
    for text in ["'null'", "!!str null"] {
        let d = domain(&format!("- {{key: k, value: {text}}}"));
        assert_eq!([line(&d, "k=null"), line(&d, "k=any")], [Some(3), None]);
    }
}

#[test]
fn booleans_and_counts_have_many_spellings() {
    let shadow = |text| rule(&domain(&format!("- {{key: k, shadow_mode: {text}}}")), "k=1").shadow;
    assert_eq!(["y", "Yes", "TRUE", "on", "'true'"].map(shadow), [true; 5]);
    assert_eq!(["N", "no", "False", "OFF"].map(shadow), [false; 4]);

    let limit =
        |text: &str| in_domain(&format!("- {{key: k, rate_limit: {{unit: Minute, requests_per_unit: {text}}}}}"));
    for text in ["1000", "1_000", "+1000", "0x3E8", "0o1750", "0b1111101000", "'1000'", "\" 1000\""] {
        assert_eq!(count(&domain_of(&limit(text)), "k=1"), 1000, "{text}");
    }
    assert_eq!(count(&warned(&limit("010"), &[(3, "decimal number 10")]), "k=1"), 10);
}

#[test]
fn byte_order_marks_and_line_ends_change_nothing() {
    let text =
        "\u{feff}domain: d\r\n\r\ndescriptors:\r\n- key: é\r\n  rate_limit: {unit: hour, requests_per_unit: 3}\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let compile = |bytes: &[u8]| Rules::compile(&Files::from_iter([("f", bytes)]), &Options::default());
    for bytes in [text.as_bytes(), &utf16] {
        let d = compile(bytes).unwrap().0.domains.remove(0);
        assert_eq!((line(&d, "é=1"), count(&d, "é=1")), (Some(4), 3));
    }
    assert!(compile(b"domain: d\nname: caf\xe9").unwrap_err().to_string().starts_with("f:2: this is not UTF-8"));
}

#[test]
fn own_keys_beat_merged_ones_and_mappings_combine() {
    let d = domain_of(
        "domain: d
metadata:
  a: &a {unit: hour, requests_per_unit: 1}
  b: &b {unit: day, requests_per_unit: 2, name: b}
  node: &node {rate_limit: *a, metadata: {x: 1, y: {old: 1}}, descriptors: [{key: old}]}
descriptors:
- {key: first, rate_limit: {<<: [*a, *b]}}
- {key: own, rate_limit: {requests_per_unit: 3, <<: *a}}
- {key: both, <<: *node, rate_limit: {requests_per_unit: 4}, metadata: {y: {new: 2}}, descriptors: [{key: new}]}
- {key: cleared, <<: *node, rate_limit: null}",
    );
    assert_eq!(["first=1", "own=1", "both=1"].map(|text| count(&d, text)), [1, 3, 4]);
    assert_eq!(rule(&d, "first=1").limits[0].name, "b");
    assert_eq!(json!(rule(&d, "both=1").metadata), json!({"x": 1.0, "y": {"new": 2.0}}));
    assert_eq!([line(&d, "both=1,old=1"), line(&d, "both=1,new=1")], [None, Some(9)]);
    assert!(!rule(&d, "cleared=1").has_rate_limit());
}

#[test]
fn metadata_takes_any_content() {
    let d = domain("- {key: k, metadata: {7: 0x10, burst: [yes, 'no', ~, 1.5, v1.2, nan], key: {a: b}}}");
    let expected = json!({"7": 16.0, "burst": [true, "no", null, 1.5, "v1.2", "nan"], "key": {"a": "b"}});
    assert_eq!(json!(rule(&d, "k=1").metadata), expected);
}

#[test]
fn nothing_is_dropped_in_silence() {
    let text = "name: generated
domain: d
metadata: {team: a}
descriptors:
- key: a
  rate_limit: &limit
    unit: minute
    requests_per_unit: 1
    shadow_mode: true
  rate_limit: {requests_per_unit: 2}
- {key: b, rate_limit: *limit}
- {key: c, rate_limit: {unit: hour}}
- {key: d, rate_limit: {unlimited: true, requests_per_unit: 5}}
- {key: e, cidr: 10.1.2.3/8}
- {key: f, shadow_mode: true, descriptors: [{key: g}]}
- {key: h, value: !env HOME}
- {key: i, rate_limits: [*limit, {unit: minute, requests_per_unit: 9, mode: sale}]}
- {key: j, rate_limit: {unlimited: true, unit: UNKNOWN, requests_per_unit: 0}}
- {key: k, value: “v”}";
    let expected = [
        (1, "`name` is ignored here"),
        (3, "holds no anchor"),
        (9, "`shadow_mode` is ignored here; it belongs in a descriptor"),
        (10, "list them under `rate_limits`"),
        (12, "denies everything"),
        (13, "ignored with `unlimited`"),
        (14, "covers all of `10.0.0.0/8`"),
        (15, "do not inherit"),
        (16, "`!env` is ignored"),
        (17, "can only tighten"),
        (19, "curly quote"),
    ];
    let d = warned(text, &expected);
    assert_eq!((count(&d, "a=1"), rule(&d, "a=1").shadow, count(&d, "c=1")), (2, false, 0));
}

#[test]
fn every_document_is_loaded() {
    let (rules, _) = compile_file("---\ndomain: b\nunmatched: Deny\n---\n# nothing\n---\ndomain: a\n---\n").unwrap();
    assert!(rules.domains().map(|domain| (&*domain.name, domain.deny_unmatched)).eq([("a", false), ("b", true)]));
    assert!(rules.domain("A").is_none());
}

#[test]
fn one_anchor_serves_thousands_of_rules() {
    let nodes: String = (0..20_000).map(|n| format!("- {{key: k, value: v{n}, rate_limit: *l}}\n")).collect();
    let d = domain(&format!("- {{key: first, rate_limit: &l {{unit: hour, requests_per_unit: 3}}}}\n{nodes}"));
    assert_eq!((line(&d, "k=v19999"), count(&d, "k=v19999")), (Some(20_003), 3));
}
