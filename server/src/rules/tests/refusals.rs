use super::*;

#[track_caller]
fn refused(text: &str, line: u32, words: &str) {
    let error = compile_file(text).map(drop).expect_err(text).to_string();
    assert!(error.starts_with(&format!("f.yaml:{line}: ")) && error.contains(words), "{text}\n{error}");
}

#[test]
fn a_bad_file_names_its_line_and_cause() {
    for (text, line, words) in [
        ("", 1, "empty"),
        ("# soon\n---\nnull", 1, "empty"),
        ("- a", 1, "a config file takes keys"),
        ("descriptors: []", 1, "`domain` is missing"),
        ("domain: d\n---\n\ndomain: d", 4, "already defined at f.yaml:1"),
        ("domain: d\ndescriptors: [\n", 2, "invalid YAML"),
        ("domain: d\ndescriptors: &loop [*loop]", 2, "inside the anchor"),
        ("domain: d\ndescriptors: {key: a}", 2, "takes a list"),
        ("domain: d\ndescriptors: [a]", 2, "takes keys such as `key: ...`"),
        ("domain: d\ndescriptors: [~]", 2, "has nothing"),
        ("domain: {{ .Values.domain }}", 1, "template"),
        ("domain:\u{a0}d\ndescriptors: []", 2, "line 1 has a no-break"),
        ("apiVersion: v1", 1, "Kubernetes"),
        ("domain: d\nunmatched: block", 2, "use one of `allow`, `deny`"),
        ("domain: d\nrate_limits: []", 2, "belongs in a descriptor"),
        ("domain: d\nrate_limit: {unit: hour, burst: 3}", 2, "wrong place"),
    ] {
        refused(text, line, words);
    }
}

#[test]
fn a_bad_node_names_its_line_and_cause() {
    for (keys, words) in [
        ("key: ''", "no `key`"),
        ("key: a", "already defined at f.yaml:3"),
        ("key: k, burst: 4", "`burst` is in the wrong place; it belongs in a `rate_limit`"),
        ("key: k, normalise: trim", "did you mean `normalize`?"),
        ("key: k, Value: v", "did you mean `value`?"),
        ("key: k, value: [a]", "takes text"),
        ("key: k, shadow_mode: maybe", "`true` or `false`"),
        ("key: k, metadata: text", "takes a mapping"),
        ("key: k, value: v, share_threshold: true", "needs a `value` with a `*`"),
        ("key: k, value: v, cidr: 10.0.0.0/8", "only one of"),
        ("key: k, cidr: 10.0.0.0/33", "not an address range"),
        ("key: k, cidr: []", "empty"),
        ("key: k, cidr: ", "blank"),
        ("key: k, count_per: range", "without `cidr`"),
        ("key: k, ipv4_prefix: 64", "at most 32"),
        ("key: k, value: v, ipv6_prefix: 64", "no effect"),
        ("key: k, regex: 'a)|(b'", "unopened group"),
        ("key: k, regex: '(a{999}){999}'", "size limit"),
        ("key: k, penalty: {lockout: 1m}", "without a limit that can deny"),
        ("key: k, response: {headers: [Retry-After]}", "not inherited"),
        ("key: k, rate_limits: [{unlimited: true}, {unit: hour}]", "contradicts"),
        ("key: k, rate_limits: [{unit: hour}, {unit: minute, unit_multiplier: 60}]", "same algorithm and window"),
    ] {
        refused(&in_domain(&format!("- {{key: a}}\n- {{{keys}}}")), 4, words);
    }
}

#[test]
fn siblings_must_differ_and_agree_on_normalizing() {
    for (first, second, words) in [
        ("value: A, normalize: lowercase", "value: a", "already defined"),
        ("cidr: 10.0.0.0/8", "cidr: [11.0.0.0/8, '::ffff:10.0.0.0/104']", "already defined"),
        ("regex: a+", "regex: a+", "already defined"),
        ("normalize: trim", "value: v, normalize: lowercase", "differs from its sibling's at f.yaml:3"),
    ] {
        refused(&in_domain(&format!("- {{key: k, {first}}}\n- {{key: k, {second}}}")), 4, words);
    }
}

#[test]
fn a_bad_limit_names_its_line_and_cause() {
    for (key, words) in [
        ("unit: hours", "did you mean `hour`?"),
        ("unit: unknown", "not a unit"),
        ("requests_per_unit: -3", "whole number"),
        ("requests_per_unit: 4294967296", "whole number"),
        ("requests_per_unit: 1.5", "whole number"),
        ("requests_per_unit: 1,000", "whole number"),
        ("unit_multiplier: 0", "at least 1"),
        ("unit_multiplier: 4000000", "136 years"),
        ("algorithm: leaky", "use one of"),
        ("burst: 5", "without `algorithm: token_bucket`"),
        ("<<: {algorithm: token_bucket, burst: 5, requests_per_unit: 0}", "never refills"),
        ("<<: {algorithm: token_bucket, burst: 0}", "holds nothing"),
        ("<<: {unit: day, time_zone: Mars/Olympus}", "not a time zone"),
        ("time_zone: UTC", "no effect on the unit"),
        ("<<: {algorithm: sliding_window, time_zone: UTC}", "fixed window"),
        ("mode: under attack", "cannot name a mode"),
        ("soft: {header: 'a b'}", "cannot name a header"),
        ("soft: {header: Content-Length}", "for itself"),
        ("soft: true", "`header: ...`"),
        ("max_overshoot: 5", "percentage"),
        ("on_store_failure: open", "failure policy"),
        ("penalty: {lockout: 1m}", "belongs in a descriptor"),
        ("replaces: [{}]", "no `name`"),
        ("replaces: [{name: own}]", "itself"),
        ("scale: [{by: s}]", "`cases` is missing"),
        ("scale: [{by: s, cases: [{times: 2}]}]", "either `equals`"),
        ("scale: [{by: s, cases: [{above: 5, below: 5, times: 2}]}]", "no number fits"),
        ("scale: [{by: s, cases: [{equals: a, times: -1}]}]", "`times` must be"),
        ("scale: [{by: s, cases: [{value: a, times: 2}]}]", "wrong place"),
    ] {
        let text = format!(
            "- key: k\n  rate_limit: {{name: own, unit: hour, requests_per_unit: 1}}\n  rate_limit:\n    {key}"
        );
        refused(&in_domain(&text), 6, words);
    }
    refused(&in_domain("- key: k\n  rate_limit: {}"), 4, "no `unit`");
    refused(&in_domain("- key: k\n  rate_limit: {unlimited: true, unit: day}"), 4, "with `unlimited`");
    let by_own_key = "- key: k\n  rate_limit: {unit: day, scale: [{by: k, cases: [{equals: a, times: 2}]}]}";
    refused(&in_domain(by_own_key), 3, "under another key");
}

#[test]
fn a_bad_penalty_or_response_names_its_line_and_cause() {
    for (key, words) in [
        ("penalty: {denials: 3}", "`lockout` is missing"),
        ("penalty: {lockout: 15}", "with a unit"),
        ("penalty: {lockout: 15M}", "minutes or months"),
        ("penalty: {lockout: 500ms}", "whole seconds"),
        ("penalty: {lockout: 1m, denials: 0}", "at least 1"),
        ("penalty: {lockout: 1m, factor: 2}", "needs a `max_lockout`"),
        ("penalty: {lockout: 1m, max_lockout: 1h}", "add a `factor`"),
        ("penalty: {lockout: 1m, factor: 2, max_lockout: 1h, forget_after: 5m}", "forgotten"),
        ("response: {headers: [Retry_After]}", "did you mean `Retry-After`?"),
        ("response: {rename: {Retry-After: x}}", "not sent"),
        ("response: {headers: [RateLimit, Retry-After], rename: {retry-after: ratelimit}}", "twice"),
        ("response: {headers: Retry-After, rename: {Retry-After: \"a\\nb\"}}", "`a\\nb` cannot name a header"),
        ("response: {content_type: \"text/plain\\r\\nx: y\"}", "not a content type"),
        ("response: {body: '{{limits}}'}", "did you mean `limit`?"),
        ("response: {body: '{{limit'}", "never closed"),
        ("response: {body: '[{{entry.k}}]', content_type: application/json}", "not valid JSON"),
        ("response: {body: '{{entry.k}}', content_type: text/javascript}", "cannot be escaped"),
    ] {
        refused(
            &in_domain(&format!("- key: k\n  rate_limit: {{unit: hour, requests_per_unit: 1}}\n  {key}")),
            5,
            words,
        );
    }
}

#[test]
fn runaway_nesting_and_aliases_are_refused() {
    let nested =
        |levels: usize| format!("domain: d\n{}{}", "descriptors: [{key: k, ".repeat(levels), "}]".repeat(levels));
    assert_eq!(domain_of(&nested(32)).rules().count(), 32);
    refused(&nested(33), 2, "more than 32 deep");
    refused(&format!("domain: d\nmetadata:\n  {}a", "- ".repeat(10_000)), 3, "more than 100 deep");

    let chain = |aliases: usize, links: usize| {
        let link = |n: usize| format!("&a{} [{}], ", n + 1, format!("*a{n}, ").repeat(aliases));
        format!("domain: d\nmetadata: [&a0 x, {}]", (0..links).map(link).collect::<String>())
    };
    refused(&chain(10, 12), 2, "too large");
    refused(&chain(1, 200), 2, "more than 100 deep");
}

#[test]
fn a_limit_that_is_sometimes_off_cannot_replace_another() {
    let node = "- {key: k, rate_limit: {unit: hour, requests_per_unit: 1, mode: attack, replaces: [{name: usual}]}}";
    refused(&in_domain(node), 3, "even while this `mode` is off");
}

#[test]
fn scales_header_names_and_content_types_are_bounded() {
    let scaled = |count| {
        let scales = "{by: s, cases: [{equals: a, times: 2}]},".repeat(count);
        in_domain(&format!("- {{key: k, rate_limit: {{unit: hour, requests_per_unit: 1, scale: [{scales}]}}}}"))
    };
    domain_of(&scaled(16));
    refused(&scaled(17), 3, "more than 16 scales");
    let long = "x".repeat(257);
    for keys in [format!("content_type: a/{long}"), format!("headers: [Retry-After], rename: {{Retry-After: {long}}}")]
    {
        refused(&format!("domain: d\nresponse: {{{keys}}}"), 2, "over 256 bytes");
    }
}

#[test]
fn a_pattern_and_a_regex_cannot_name_one_shared_counter() {
    let nodes = "- {key: k, value: a*, share_threshold: true}\n- {key: k, regex: a*, share_threshold: true}";
    refused(&in_domain(nodes), 4, "already defined at f.yaml:3");
}
