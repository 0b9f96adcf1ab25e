//! How closely three replicas keep to a limit, at default settings.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use ration_tests::fleet::sum;
use ration_tests::load::{Keys, Load, Outcome};
use ration_tests::{Ration, clear_of_the_hour, fixed_window};

use crate::report::Report;
use crate::report::Target::{self, AtLeast, AtMost};
use crate::rig::{Rig, at_defaults, run_for};

const LONG_DEADLINE: Duration = Duration::from_secs(2);
const ENVOYS_DEADLINE: Duration = Duration::from_millis(20);
const LONGEST_RUN: Duration = Duration::from_secs(25);

struct Case {
    limit: u64,
    keys: u32,
    calls: u64,
    most_falsely_denied: f64,
}

const CASES: [Case; 3] = [
    Case { limit: 5, keys: 200, calls: 4000, most_falsely_denied: 0.0 },
    Case { limit: 100, keys: 20, calls: 4000, most_falsely_denied: 0.0 },
    Case { limit: 10_000, keys: 1, calls: 13_000, most_falsely_denied: 100.0 },
];

pub fn burst(rig: &Rig, report: &mut Report) {
    run_cases(rig, report, None, LONG_DEADLINE, AtMost);
}

pub fn paced_in_a_hurry(rig: &Rig, report: &mut Report) {
    run_cases(rig, report, Some(3000.0), ENVOYS_DEADLINE, AtMost);
}

pub fn burst_in_a_hurry(rig: &Rig, report: &mut Report) {
    run_cases(rig, report, None, ENVOYS_DEADLINE, |_| Target::None);
}

fn run_cases(rig: &Rig, report: &mut Report, rate: Option<f64>, timeout: Duration, at_most: fn(f64) -> Target) {
    for Case { limit, keys, calls, most_falsely_denied } in CASES {
        let (fleet, _redis) = rig.fleet(at_defaults(&fixed_window("bench", "user", limit, "hour")));
        let calls = if rate.is_some() { calls } else { calls * 4 };
        clear_of_the_hour();
        let tally = run_for(&fleet, &mut Load { calls, rate, timeout, ..load(&fleet, keys) }, LONGEST_RUN);

        let case = format!("limit {limit} on {keys} {}", if keys == 1 { "key" } else { "keys" });
        let note =
            format!("p99 {:.1?}; {} decided as in an outage", tally.latency(0.99), sum(&fleet, "outage_decisions"));
        report.row(&format!("{case}: over-admitted"), tally.over_admitted(limit) as f64, at_most(0.0), &note);
        report.row(
            &format!("{case}: falsely denied"),
            tally.falsely_denied(limit) as f64,
            at_most(most_falsely_denied),
            "",
        );
    }
}

pub fn per_second(rig: &Rig, report: &mut Report) {
    const LIMIT: u64 = 10_000;
    let (fleet, _redis) = rig.fleet(at_defaults(&fixed_window("bench", "user", LIMIT, "second")));
    let duration = (rig.options.seconds * 9).max(Duration::from_secs(4));
    let tally = run_for(&fleet, &mut Load { rate: Some(2.0 * LIMIT as f64), ..load(&fleet, 1) }, duration);

    // A window is spent by its middle, so an admission in its last tenth belongs to the next one.
    // The first window is entered midway and may never be spent, so counting starts with the third.
    let start = tally.started.duration_since(UNIX_EPOCH).unwrap() + Duration::from_millis(100);
    let mut admitted: BTreeMap<_, _> = (start.as_secs() + 2..(start + duration).as_secs()).map(|s| (s, 0)).collect();
    for call in tally.calls.iter().filter(|call| call.outcome == Outcome::Admitted) {
        admitted.entry((start + call.sent + call.latency).as_secs()).and_modify(|count| *count += 1);
    }
    let percent = |count: Option<&u64>| *count.unwrap() as f64 * 100.0 / LIMIT as f64;
    let note = format!("{:?}", admitted.values());
    report.row("% of the limit admitted, worst second", percent(admitted.values().min()), AtLeast(99.0), &note);
    report.row("% of the limit admitted, best second", percent(admitted.values().max()), AtMost(100.0), "");
}

pub fn unbounded(rig: &Rig, report: &mut Report) {
    let builder = at_defaults(&fixed_window("bench", "user", 100, "hour")).env("MAX_OVERSHOOT", "unbounded");
    let (mut fleet, redis) = rig.fleet(builder);
    clear_of_the_hour();
    let tally = run_for(&fleet, &mut Load { calls: 40_000, ..load(&fleet, 200) }, LONGEST_RUN);
    report.row("decisions that waited", sum(&fleet, "waited") as f64, AtMost(0.0), "");
    report.row("limit 100 on 200 keys: over-admitted", tally.over_admitted(100) as f64, Target::None, "");

    fleet.iter_mut().for_each(|ration| assert!(ration.terminate().success()));
    let (stored, admitted) = (redis.stored_totals().values().sum::<u64>(), tally.admitted());
    let note = format!("{stored} stored, {admitted} admitted");
    report.row("gap between Redis and what was admitted", stored.abs_diff(admitted) as f64, AtMost(0.0), &note);
}

fn load(fleet: &[Ration], keys: u32) -> Load {
    let load = Load::new(fleet.iter().map(|ration| ration.grpc), "bench", &["user={}"]);
    Load { keys: Keys::uniform(keys), timeout: LONG_DEADLINE, ..load }
}
