//! Limits that apply only while a mode is on.

use std::time::{Duration, Instant};

use ration_tests::{Verdict, eventually, run_ration};

use crate::fleet::{Fleet, in_both_stores, sleep};

const RULES: &str = "descriptors:
- key: user
  rate_limits: [{unit: hour, requests_per_unit: 10}, {unit: hour, requests_per_unit: 4, mode: under_attack}]
- {key: signup, rate_limit: {unit: hour, requests_per_unit: 0, mode: under_attack}}";

fn switch(fleet: &Fleet, replica: usize, words: &[&str]) {
    let admin = fleet.replicas[replica % fleet.replicas.len()].admin.to_string();
    let output = run_ration(&[&["mode"], words, &["--admin", &admin]].concat());
    assert!(output.status.success(), "{output:?}");
}

fn signups_are(fleet: &Fleet, allowed: bool) -> bool {
    fleet.replicas.iter().all(|ration| ration.hit("d", "signup=a").allowed() == allowed)
}

#[test]
fn a_mode_adds_and_tightens_limits_everywhere_within_a_second() {
    in_both_stores(RULES, |fleet| {
        assert_eq!((fleet.admitted("user=al", 3), fleet.admitted("signup=a", 3)), (3, 3));
        for (replica, state, admitted) in [(0, "on", 1), (1, "off", 6)] {
            switch(fleet, replica, &[state, "under_attack"]);
            sleep(1);
            assert!(signups_are(fleet, state == "off"), "a second after it was switched {state}");
            assert_eq!(fleet.admitted("user=al", 10), admitted);
        }
    });
}

#[test]
fn a_mode_ends_by_itself() {
    in_both_stores(RULES, |fleet| {
        let (started, length) = (Instant::now(), Duration::from_secs(4));
        switch(fleet, 0, &["on", "under_attack", "--for", "4s"]);
        let switched = Instant::now();
        eventually("it is on everywhere", || signups_are(fleet, false));
        eventually("it has ended somewhere", || !signups_are(fleet, false));
        assert!(started.elapsed() >= length);
        std::thread::sleep(length.saturating_sub(switched.elapsed()) + Duration::from_millis(100));
        assert!(signups_are(fleet, true));
    });
}
