//! `charge_denied`, `max_overshoot` and `on_store_failure` on single rules.

use ration_tests::fleet::{sum, wait_until_down, wait_until_up};
use ration_tests::{Verdict, eventually};

use crate::fleet::{Fleet, in_both_stores};

#[test]
fn a_rule_chooses_whether_denials_are_charged() {
    let rules = "descriptors:
- {key: default, rate_limit: &limit {unit: hour, requests_per_unit: 5}}
- {key: always, rate_limit: *limit, charge_denied: true}
- {key: never, rate_limit: {<<: *limit, charge_denied: false}}";
    in_both_stores(rules, |fleet| {
        for (key, count) in [("default=a", 5 + 2), ("always=a", 5 + 3 + 2), ("never=a", 5)] {
            assert_eq!(fleet.admitted(key, 8), 5);
            assert!(!fleet.spend(key, 2).allowed());
            if let Some(redis) = &fleet.redis {
                eventually("Redis has the count", || redis.stored_total(&format!("d:{key}:f3600")) == count);
            }
            fleet.refund(key, count - 1);
            fleet.assert_left(key, 4);
        }
    });
}

#[test]
fn a_rule_with_a_margin_spares_calls_the_wait_for_redis() {
    let rules = "descriptors:
- {key: exact, rate_limit: &limit {unit: hour, requests_per_unit: 20}}
- {key: margin, rate_limit: *limit, max_overshoot: 50%}
- {key: unbounded, rate_limit: {<<: *limit, max_overshoot: unbounded}}";
    let fleet = Fleet::start(rules, true);
    let waited = || sum(&fleet.replicas, "waited");
    assert!((20..=40).contains(&fleet.admitted("unbounded=a", 60)));
    assert_eq!((fleet.admitted("margin=a", 10), waited()), (10, 0));
    assert!((10..=20).contains(&fleet.admitted("margin=a", 50)));
    let before = waited();
    assert_eq!((fleet.admitted("exact=a", 10), waited() - before), (10, 10));
    assert_eq!(fleet.admitted("exact=a", 50), 10);
}

#[test]
fn a_rule_chooses_what_passes_without_redis() {
    let rules = "descriptors:
- {key: share, rate_limit: &limit {unit: hour, requests_per_unit: 10}}
- {key: allow, rate_limit: *limit, on_store_failure: allow}
- {key: deny, rate_limit: *limit, on_store_failure: deny, penalty: {lockout: 1h}}
- {key: local, rate_limit: {<<: *limit, on_store_failure: 2}}";
    let mut fleet = Fleet::start(rules, true);
    let keys = ["share=a", "allow=a", "deny=a", "local=a"];
    fleet.redis.as_mut().unwrap().kill();
    wait_until_down(&fleet.replicas);
    assert_eq!(keys.map(|key| fleet.admitted(key, 30)), [10, 30, 0, 2 * 2]);

    // What passed meanwhile is counted, and the outage's denials lock nobody out.
    fleet.redis.as_mut().unwrap().restart();
    wait_until_up(&fleet.replicas);
    keys.into_iter().zip([0, 0, 10, 6]).for_each(|(key, left)| fleet.assert_left(key, left));
}
