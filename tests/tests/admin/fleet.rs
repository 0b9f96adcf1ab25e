//! A change made on one replica holds on the others.

use ration_tests::{Ration, Redis, Verdict, eventually, eventually_eq};
use serde_json::json;

use crate::{assert_has, call, command, key, shop, try_command};

fn pair() -> (Redis, [Ration; 2]) {
    let redis = Redis::start();
    let fleet = shop().redis(&redis).start_fleet(2).try_into().ok().unwrap();
    (redis, fleet)
}

/// Has a replica take credit for a tenant, which shows as a stored count above what was admitted.
fn take_credit(redis: &Redis, ration: &Ration, tenant: &str) {
    assert_eq!(ration.admitted("shop", &format!("tenant={tenant}"), 100), 100);
    let stored =
        || redis.stored_totals().iter().filter(|(name, _)| name.contains(tenant)).map(|(_, total)| total).sum::<u64>();
    eventually("the replica holds credit", || stored() > 100);
}

/// Notices travel together, so once a later one has arrived, so have the earlier.
fn wait_for_notices(from: &Ration, to: &Ration) {
    let is_on = || call(to, "ListModes", json!({}))["modes"][0]["on"] == true;
    for on in [true, false] {
        call(from, "SetMode", json!({"name": "attack", "on": on}));
        eventually_eq(is_on, on);
    }
}

#[test]
fn a_reset_ends_another_replicas_denial() {
    let (_redis, [first, second]) = pair();
    assert_eq!(second.admitted("shop", "user=al", 10), 3);
    assert_eq!(call(&first, "ResetCounters", key("shop", "user=AL")), json!({"reach": "FLEET"}));
    eventually("the other replica admits the user", || second.hit("shop", "user=al").allowed());
    assert_eq!(first.admitted("shop", "user=al", 10), 2);
    first.wait_for_log("reset counters");
}

#[test]
fn a_reset_voids_another_replicas_credit_before_its_next_call() {
    let (redis, [first, second]) = pair();
    take_credit(&redis, &second, "acme");
    command(&first, "reset shop tenant=acme");
    wait_for_notices(&first, &second);
    // From its old view and credit, it would answer 99,899.
    assert_eq!(second.hit("shop", "tenant=acme").remaining(), [99_999]);
}

#[test]
fn an_override_lifts_a_denial_and_stops_credit_elsewhere_until_it_is_cleared() {
    let (redis, [first, second]) = pair();
    assert_eq!(second.admitted("shop", "user=al", 10), 3);
    take_credit(&redis, &second, "acme");
    assert_has(&command(&first, "override set shop user=al --to 8 --for 1h"), &["whole fleet"]);
    command(&first, "override set shop tenant=acme --to 50 --for 1h");
    wait_for_notices(&first, &second);
    let admitted = |descriptor| second.admitted("shop", descriptor, 10);
    assert_eq!([admitted("user=al"), admitted("user=bo"), admitted("tenant=acme")], [5, 3, 0]);
    assert_has(&command(&second, "override list"), &["shop user=al", "8 per hour", "50 per hour"]);

    command(&second, "override clear shop tenant=acme");
    eventually("the first replica admits the tenant", || first.hit("shop", "tenant=acme").allowed());
}

#[test]
fn a_lockout_is_lifted_everywhere_and_the_count_stays() {
    let (_redis, [first, second]) = pair();
    assert_eq!(second.admitted("shop", "login=al", 3), 1);
    assert_has(&command(&first, "explain shop login=al"), &["denied: locked out", "seconds of lockout left"]);
    command(&first, "unlock shop login=al");
    assert_has(&command(&second, "explain shop login=al"), &["denied: over the limit", "earlier lockouts"]);

    assert!(!second.hit("shop", "login=al").allowed());
    command(&first, "reset shop login=al");
    eventually("a reset lifts the new lockout too", || {
        command(&second, "explain shop login=al").contains("1 of 1 left")
    });
}

#[test]
fn modes_and_overrides_outlive_a_restart_of_the_replica_and_of_redis() {
    let mut redis = Redis::start();
    let mut ration = shop().redis(&redis).start();
    command(&ration, "mode on attack");
    command(&ration, "override set shop user=vip --to 7 --for 1h");
    redis.restart();
    eventually("the notices are back in Redis", || !redis.query::<Vec<String>>(&["KEYS", "*#notices"]).is_empty());
    ration.restart();
    eventually_eq(|| call(&ration, "ListModes", json!({}))["modes"][0]["on"].clone(), json!(true));
    assert_eq!([ration.admitted("shop", "user=al", 10), ration.admitted("shop", "user=vip", 10)], [1, 7]);
}

#[test]
fn a_change_that_redis_has_not_taken_says_so_and_follows_later() {
    let (mut redis, [first, second]) = pair();
    assert_eq!(first.admitted("shop", "user=al", 5), 3);
    redis.kill();
    eventually("the outage is noticed", || {
        first.hit("shop", "user=bo");
        !first.reaches_store()
    });
    assert_eq!(call(&first, "ResetCounters", key("shop", "user=al"))["reach"], "PENDING");
    assert_eq!(call(&first, "ListCounters", json!({"domain": "shop"}))["store"], "DOWN");
    let (code, printed) = try_command(&first, "mode on attack");
    assert_eq!(code, 3, "{printed}");
    assert_has(&printed, &["this replica only"]);
    redis.restart();
    eventually("the mode reaches the other replica", || command(&second, "mode list").contains("attack  on"));
}
