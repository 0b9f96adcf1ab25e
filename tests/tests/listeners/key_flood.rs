//! Ten times as many new keys as `--counter-memory` holds.

use ration_tests::load::{Keys, Load};
use ration_tests::{Http, Ration, RationBuilder, Redis, Verdict, clear_of_window_turn};
use serde_json::json;

use crate::MIB;

const RULES: &str = "
domain: shop
descriptors:
- {key: user, rate_limit: {unit: day, requests_per_unit: 5}}
- {key: once, rate_limit: {unit: day, requests_per_unit: 1}}
- key: account
  rate_limit: {unit: second, requests_per_unit: 1}
  penalty: {denials: 1, lockout: 15m, factor: 2, max_lockout: 1d}
";
const CAP: u64 = MIB;

fn capped() -> RationBuilder {
    use std::time::Duration;
    clear_of_window_turn(Duration::from_secs(86_400), Duration::from_secs(120));
    Ration::builder().config(RULES).env("COUNTER_MEMORY", CAP)
}

fn new_keys(ration: &Ration, descriptor: &str, calls: u64) -> Load {
    Load { calls, keys: Keys::always_new(), ..Load::new([ration.grpc], "shop", &[descriptor]) }
}

fn assert_flood_changes_nothing(ration: &Ration) {
    assert_eq!(ration.admitted("shop", "user=spent", 6), 5);
    while ration.hit("shop", "account=locked").allowed() {}
    assert!(!ration.hit("shop", "account=locked").allowed());
    let mut load = new_keys(ration, "user={}", 1000);
    load.run();
    let (before, capacity) = (ration.peak_bytes(), CAP * ration.stat("counters") / ration.stat("counter_bytes"));

    load.calls = capacity;
    for _ in 0..10 {
        let tally = load.run();
        assert_eq!((tally.denied(), tally.failed()), (0, 0));
        assert!(ration.stat("counter_bytes") < CAP + CAP / 20, "{}", ration.stats());
    }
    let growth = ration.peak_bytes() - before;
    println!("{} keys grew memory by {} KiB: {}", 10 * capacity, growth >> 10, ration.stats());
    assert!(growth < 6 * CAP);
    assert!(ration.stat("evicted") > 5 * capacity);
    assert!(!ration.hit("shop", "user=spent").allowed());
    // By now only the lockout can deny this.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(!ration.hit("shop", "account=locked").allowed(), "the lockout is forgotten");
}

#[test]
fn without_redis_memory_is_capped_and_denials_stand() {
    assert_flood_changes_nothing(&capped().start());
}

#[test]
fn with_redis_memory_is_capped_and_denials_stand() {
    let redis = Redis::start();
    assert_flood_changes_nothing(&capped().redis(&redis).start());
}

#[test]
fn when_every_counter_must_stay_the_setting_decides_for_new_keys() {
    for (on_full, admits) in [("deny", false), ("allow", true)] {
        let cap = CAP / 8;
        let ration = capped().env("COUNTER_MEMORY", cap).env("ON_FULL", on_full).env("LOG_DENIALS", true).start();
        assert_eq!(new_keys(&ration, "once={}", 1000).run().denied() == 0, admits);
        assert!(ration.stat("refused") > 0 && ration.stat("counter_bytes") < cap + cap / 20);
        assert_eq!(ration.stat("outage_decisions"), 0, "full memory is no outage of Redis");
        assert_eq!(ration.hit("shop", "once=new").allowed(), admits);
        assert!(!ration.hit("shop", "once=000000000").allowed());
        let question = json!({"domain": "shop", "descriptors": [{"entries": [{"key": "once", "value": "new"}]}]});
        assert!(Http::post(ration.admin, "/v1/Explain").json(&question).send().body.contains("by ON_FULL"));
        if !admits {
            ration.wait_for_log(r#"reason="memory""#);
        }
    }
}
