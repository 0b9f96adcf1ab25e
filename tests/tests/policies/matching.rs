//! Which values share a budget, and how other entries scale it.

use ration_tests::{Verdict, request};

use crate::fleet::{Fleet, in_both_stores};

/// Sends ten hits for each descriptor, in order.
#[track_caller]
fn assert_admitted(fleet: &Fleet, cases: &[(&str, usize)]) {
    let admitted = Vec::from_iter(cases.iter().map(|&(descriptor, _)| (descriptor, fleet.admitted(descriptor, 10))));
    assert_eq!(admitted, cases);
}

#[test]
fn the_longest_range_decides_and_counts_by_address_or_whole() {
    let rules = "descriptors:
- {key: ip, cidr: 10.0.0.0/8, rate_limit: {unit: hour, requests_per_unit: 2}}
- {key: ip, cidr: [10.1.0.0/16, 'fd00::/8'], rate_limit: {unlimited: true}}
- {key: ip, cidr: 10.1.2.0/24, rate_limit: {unit: hour, requests_per_unit: 0}}
- {key: ip, value: 10.1.2.3, rate_limit: {unit: hour, requests_per_unit: 5}}
- {key: ip, cidr: 192.0.2.0/24, count_per: range, rate_limit: {unit: hour, requests_per_unit: 3}}
- {key: ip, ipv6_prefix: 64, rate_limit: {unit: hour, requests_per_unit: 1}}";
    in_both_stores(rules, |fleet| {
        assert_admitted(fleet, &[("ip=10.9.0.1", 2), ("ip=10.9.0.2", 2), ("ip=10.1.0.1", 10), ("ip=fd00::1", 10)]);
        assert_admitted(fleet, &[("ip=10.1.2.4", 0), ("ip=10.1.2.3", 5), ("ip=192.0.2.1", 3), ("ip=192.0.2.2", 0)]);
        assert_admitted(fleet, &[("ip=::ffff:10.9.0.1", 0), ("ip=10.9.0.1:443", 0), ("ip=::ffff:a01:204", 0)]);
        assert_admitted(fleet, &[("ip=2001:db8::1", 1), ("ip=[2001:DB8:0::2]:1", 0), ("ip=2001:db8:0:1::1", 1)]);
        assert_admitted(fleet, &[("ip=::ffff:203.0.113.1", 1), ("ip=::ffff:203.0.113.2", 1), ("ip=nonsense", 1)]);
    });
}

#[test]
fn values_are_normalised_and_then_matched() {
    let rules = r"descriptors:
- {key: path, regex: '/users/\d+', rate_limit: {unit: hour, requests_per_unit: 2}}
- {key: path, regex: '/files/.*', share_threshold: true, rate_limit: {unit: hour, requests_per_unit: 3}}
- {key: mail, normalize: [lowercase, trim], rate_limit: {unit: hour, requests_per_unit: 2}}
- {key: mail, value: Admin@x, rate_limit: {unit: hour, requests_per_unit: 1}}
- {key: ip, normalize: [address], rate_limit: {unit: hour, requests_per_unit: 2}}
- {key: raw, rate_limit: {unit: hour, requests_per_unit: 2}}";
    in_both_stores(rules, |fleet| {
        assert_admitted(fleet, &[("path=/users/1", 2), ("path=/users/2", 2), ("path=/users/1/x", 10)]);
        assert_admitted(fleet, &[("path=/files/a", 3), ("path=/files/b\nc", 0)]);
        assert_admitted(fleet, &[("mail=Al@x ", 2), ("mail=al@x", 0), ("mail=ÉL@x", 2), ("mail=\tél@x", 0)]);
        assert_admitted(fleet, &[("mail= ADMIN@x", 1), ("ip=::1", 2), ("ip=0:0::0001", 0), ("raw=A", 2), ("raw=a", 2)]);
    });
}

#[test]
fn a_domain_can_deny_what_matches_no_rule() {
    let rules = "unmatched: deny
response: {headers: [Retry-After], body: 'wait {{retry_after_seconds}}'}
descriptors:
- {key: exempt}
- {key: route, value: a, descriptors: [{key: user, rate_limit: {unit: hour, requests_per_unit: 5}}]}";
    in_both_stores(rules, |fleet| {
        assert_admitted(fleet, &[("exempt=a", 10), ("route=a,user=al", 5), ("other=a", 0), ("route=a", 0)]);
        assert_admitted(fleet, &[("route=b,user=al", 0), ("route=a,user=bo,more=1", 0)]);
        let denial = fleet.decide(&request("d", &["route=a,user=bo", "other=a"]));
        assert_eq!((denial.allowed(), denial.header("retry-after")), (false, None));
        assert_eq!(denial.raw_body, b"wait unknown");
        fleet.assert_left("route=a,user=bo", 5);
    });
}

#[test]
fn other_entries_scale_a_limit_without_splitting_its_count() {
    let rules = "descriptors:
- key: fixed
  rate_limit:
    unit: hour
    requests_per_unit: 4
    scale: &scale
    - {by: plan, cases: [{equals: pro, times: 2}]}
    - {by: size, cases: [{above: 1000, times: 0.25, floor: 2}, {at_least: 100, at_most: 1000, times: 0.75}]}
- {key: sliding, rate_limit: {algorithm: sliding_window, unit: hour, requests_per_unit: 4, scale: *scale}}
- {key: bucket, rate_limit: {algorithm: token_bucket, unit: hour, requests_per_unit: 4, scale: *scale}}";
    in_both_stores(rules, |fleet| {
        for key in ["fixed", "sliding", "bucket"] {
            let cases = [
                ("a,plan=free,size=1001", 2),
                ("a,plan=free,size=1000", 1),
                ("a,size=99,plan=free", 1),
                ("a,plan=pro,size=100", 2),
                ("a,plan=pro,size=0", 2),
                ("a,plan=free,size=0", 0),
                ("b", 2),
                ("c,plan=pro,size=lots", 2),
                ("d,plan=pro,size=", 2),
                ("e,size=1", 4),
                ("f,plan=pro,plan=free,size=1", 4),
            ];
            for (rest, admitted) in cases {
                assert_admitted(fleet, &[(&format!("{key}={rest}"), admitted)]);
            }
        }
    });
}
