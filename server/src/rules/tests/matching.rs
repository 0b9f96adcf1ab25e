use proptest::prelude::*;

use super::*;
use crate::rules::pattern::Pattern;

#[test]
fn exact_beats_range_beats_first_pattern_beats_key_alone() {
    let d = domain(
        "- {key: k}
- {key: k, value: '10.*'}
- {key: k, regex: '1[01]\\..*'}
- {key: k, cidr: 10.0.0.0/16}
- {key: k, cidr: 10.0.1.0/24}
- {key: k, value: 10.0.1.1}
- {key: k, value: '1*'}",
    );
    let lines = ["10.0.1.1", "10.0.1.2", "10.0.2.2", "10.1.0.0", "11.0.0.0", "12.0.0.0", "1*", "2", ""]
        .map(|value| line(&d, &format!("k={value}")).unwrap());
    assert_eq!(lines, [8, 7, 6, 4, 5, 9, 9, 3, 3]);
}

#[test]
fn the_whole_descriptor_must_match_without_backtracking() {
    let d = domain("- key: a\n  descriptors:\n  - key: b\n- {key: a, value: x}");
    assert_eq!(line(&d, "a=y,b=1"), Some(5));
    for unmatched in ["a=x,b=1", "b=1,a=y", "a=y,b=1,c=1", "A=y", ""] {
        assert_eq!(line(&d, unmatched), None, "{unmatched}");
    }
    assert!(rule(&d, "a=y").is_branch);
    assert!(!rule(&d, "a=x").is_branch && rule(&d, "a=x").limits.is_empty());
}

#[test]
fn keys_and_values_are_compared_apart() {
    let d = domain("- {key: user_id}\n- {key: path, value: '*'}\n- {key: a, value: b_c}\n- {key: a_b, value: c}");
    assert_eq!(["user=id", "path_kind=x", "a=b_c", "a_b=c"].map(|text| line(&d, text)), [None, None, Some(5), Some(6)]);
}

#[test]
fn starred_keys_match_literally_first_and_then_as_patterns() {
    let d = domain("- {key: 'r/*', value: 'r/*'}\n- {key: 'r/0/*', value: 'r/0/*'}\n- {key: 'x*'}\n- {key: xy}");
    let lines = ["r/0/*=r/0/*", "r/0/a=r/0/b", "r/0/a=b", "xy=1"].map(|text| line(&d, text));
    assert_eq!(lines, [Some(4), Some(3), None, Some(5)]);
}

#[test]
fn a_shared_pattern_shares_the_counters_below_it() {
    let d = domain(
        "- {key: f, value: 'img/*', share_threshold: true, descriptors: [{key: user}]}
- {key: f, regex: 'v\\d+', share_threshold: true}
- {key: f, value: 'doc/*'}",
    );
    assert_eq!(counter(&d, "f=img/a,user=u"), "d:f~img/*:user=u");
    assert_eq!(counter(&d, "f=v1"), counter(&d, "f=v22"));
    assert_eq!(counter(&d, "f=doc/a"), "d:f=doc/a");
}

#[test]
fn a_regex_covers_the_whole_value_whatever_its_bytes() {
    let d = domain("- {key: k, regex: 'a|/é/.*'}");
    let fits = |value: &[u8]| d.find(&[Entry::new("k", value)]).is_some();
    assert!(fits(b"a") && fits(b"/\xc3\xa9/\xff\n"));
    assert!(!fits(b"ab") && !fits(b"a\n") && !fits("x/é/".as_bytes()));
}

#[test]
fn every_spelling_of_an_address_has_one_counter() {
    let d = domain("- {key: ip, cidr: [192.0.2.0/24, '2001:DB8::/32', '::ffff:198.51.100.0/120', 203.0.113.9]}");
    for spelling in ["192.0.2.7", " 192.0.2.7", "192.0.2.7:443", "::ffff:192.0.2.7", "[::FFFF:c000:207]:80"] {
        assert_eq!(counter(&d, &format!("ip={spelling}")), "d:ip=192.0.2.7");
    }
    for spelling in ["2001:0DB8:0::1", "[2001:db8::1]", "2001:db8::1%eth0", "[2001:db8::1%eth0]:80"] {
        assert_eq!(counter(&d, &format!("ip={spelling}")), counter(&d, "ip=2001:db8::1"));
    }
    let lines = ["198.51.100.4", "203.0.113.9", "203.0.113.8", "192.0.2.0/24", "nonsense"];
    assert_eq!(lines.map(|value| line(&d, &format!("ip={value}"))), [Some(3), Some(3), None, None, None]);
}

#[test]
fn addresses_count_by_range_or_by_prefix() {
    let d = domain(
        "- {key: ip, cidr: [10.0.0.0/8, 172.16.0.0/12], count_per: range}
- {key: ip, cidr: '2001:db8::100/120', ipv6_prefix: 64}
- {key: ip, ipv6_prefix: 64}",
    );
    let name = |value: &str| counter(&d, &format!("ip={value}")).replace("%3A", ":");
    assert_eq!(name("10.1.2.3"), "d:ip~10.0.0.0/8");
    assert_eq!(name("172.17.0.1"), "d:ip~172.16.0.0/12");
    assert_eq!(name("2001:db8:1:2:3:4:5:6"), "d:ip~2001:db8:1:2::/64");
    assert_eq!(name("2001:db8::101"), "d:ip~2001:db8::100/120");
    assert_eq!(name("::ffff:192.0.2.1"), "d:ip=192.0.2.1");
    assert_eq!(name("unknown"), "d:ip=unknown");
}

#[test]
fn normalizing_covers_siblings_and_configured_values() {
    let d = domain(
        "- {key: u, value: ' Admin'}
- {key: u, value: '*@Bots'}
- {key: u, regex: 'SVC-.*'}
- {key: u, normalize: [lowercase, trim]}
- {key: other}",
    );
    assert_eq!(["u=ADMIN ", "u=a@BOTS", "u=Svc-1", "u=al"].map(|text| line(&d, text).unwrap()), [3, 4, 5, 6]);
    assert_eq!(counter(&d, "u=\u{a0}Al@X \t"), "d:u=al@x");
    assert_eq!(counter(&d, "u=ÉΟΔΟΣ"), counter(&d, "u=éοδος"));
    assert_eq!(counter(&d, "other=A"), "d:other=A");
    assert_eq!(d.find(&[Entry::new("u", b" A\xff B\xfe ")]).unwrap().counter.to_string(), "d:u=a%FF%20b%FE");
}

#[test]
fn the_tree_can_be_walked_and_traced() {
    let d = domain(
        "- key: a\n  descriptors:\n  - {key: b, descriptors: [{key: c}]}\n  - key: e\n- {key: f, descriptors: [{key: g}]}",
    );
    let keys = |rules: Vec<&Rule>| rules.iter().map(|rule| &*rule.key).collect::<String>();
    assert_eq!(keys(d.children(None).collect()), "af");
    assert_eq!(keys(d.children(Some(rule(&d, "a=1"))).collect()), "be");
    assert_eq!(keys(d.children(Some(rule(&d, "a=1,b=1"))).collect()), "c");
    assert_eq!(keys(d.path(rule(&d, "a=1,b=1,c=1"))), "abc");
    assert!(matches!(d.trace(&entries("a=1,x=1,b=1"))[..], [Step::Matched(Rule { line: 3, .. }), Step::Stopped]));
}

#[test]
fn stat_paths_hold_request_values_only_where_asked() {
    let d = domain(
        "- {key: ip, value: 10.0.0.1, descriptors: [{key: 'a:b|c.d'}]}
- {key: team, value_to_metric: true, descriptors: [{key: user}]}
- {key: f, value: 'x*', share_threshold: true, descriptors: [{key: user, detailed_metric: true}]}",
    );
    let path = |text: &str| d.request_stat_path(rule(&d, text), &entries(text));
    assert_eq!(d.stat_path(rule(&d, "ip=10.0.0.1,a:b|c.d=1")), "d.ip_10_0_0_1.a_b_c.d");
    assert_eq!(d.stat_path(rule(&d, "team=t,user=u")), "d.team.user");
    let paths = ["team=t\n,user=u", "team=,user=u", "f=xy,user=u", "f=xy,user="].map(path);
    assert_eq!(paths, ["d.team_t_.user", "d.team.user", "d.f_x*.user_u", "d.f_x*.user_"]);
    assert!(d.has_detailed_stats(rule(&d, "team=t,user=u")) && !d.has_detailed_stats(rule(&d, "ip=10.0.0.1")));
}

#[test]
fn many_stars_do_not_backtrack() {
    let pattern = Pattern::stars(format!("{}b*", "*a".repeat(200)).as_bytes()).unwrap();
    assert!(!pattern.fits(&[b'a'; 60_000]));
}

fn fits_by_trying_everything(pattern: &[u8], value: &[u8]) -> bool {
    match pattern.split_first() {
        None => value.is_empty(),
        Some((b'*', rest)) => (0..=value.len()).any(|taken| fits_by_trying_everything(rest, &value[taken..])),
        Some((first, rest)) => value.first() == Some(first) && fits_by_trying_everything(rest, &value[1..]),
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases(1024))]
    #[test]
    fn stars_agree_with_a_plain_model(pattern in "[ab*]{0,3}\\*[ab*]{0,3}", value in "[ab]{0,7}") {
        let (pattern, value) = (pattern.as_bytes(), value.as_bytes());
        prop_assert_eq!(Pattern::stars(pattern).unwrap().fits(value), fits_by_trying_everything(pattern, value));
    }
}
