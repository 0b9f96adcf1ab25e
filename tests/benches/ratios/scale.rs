//! Memory, load time, latency and Redis's share of the work.

use std::fs;
use std::time::Instant;

use ration_tests::load::{Keys, Load};
use ration_tests::{clear_of_the_hour, run_ration};
use tempfile::NamedTempFile;

use crate::report::Target::{self, AtMost};
use crate::report::{Report, median};
use crate::rig::{Rig, run_for};
use crate::scenarios::{roomy, rules};

pub fn memory(rig: &Rig, report: &mut Report) {
    for (keys, with_redis, target) in
        [(100_000, false, Target::None), (1_000_000, false, AtMost(200.0)), (1_000_000, true, AtMost(200.0))]
    {
        clear_of_the_hour();
        let (subject, keys) = (rig.ration(&roomy(), with_redis), rig.many(keys));
        // Connection buffers and code pages belong to no counter.
        run_for(&mut subject.load(1, Keys::uniform(1)), rig.options.warm_up / 20);
        let before = subject.process().resident_bytes();
        subject.fill(keys);
        let (grown, counters) = (subject.process().resident_bytes().saturating_sub(before), subject.stat("counters"));
        let what = format!("{keys} keys, {} Redis", if with_redis { "with" } else { "without" });
        report.row(&what, (grown as f64 / counters as f64).round(), target, &format!("{counters} counters held"));
    }
}

pub fn load_time(rig: &Rig, report: &mut Report) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, rules(rig.many(100_000))).unwrap();
    let seconds = median((0..rig.options.rounds.min(3)).map(|_| {
        let start = Instant::now();
        let output = run_ration(&["validate", file.path().to_str().unwrap()]);
        assert!(output.status.success(), "{output:?}");
        start.elapsed().as_secs_f64()
    }));
    report.row("seconds for `ration validate`", seconds, AtMost(2.0), "");
}

pub fn latency(rig: &Rig, report: &mut Report) {
    let subjects = [rig.bare(), rig.ration(&roomy(), true)];
    let paced = |load| Load { rate: Some(10_000.0), spin: true, ..load };
    let mut loads = subjects.each_ref().map(|subject| paced(subject.load(1, Keys::uniform(1000))));
    run_for(&mut loads[0], rig.options.warm_up / 4);
    run_for(&mut loads[1], rig.options.warm_up);
    let round = |_| loads.each_mut().map(|load| run_for(load, rig.options.seconds));
    let rounds: Vec<_> = (0..rig.options.rounds).map(round).collect();

    for (name, quantile, target) in [("p50", 0.5, AtMost(1.2)), ("p99", 0.99, Target::None)] {
        let micros = |side: usize| rounds.iter().map(move |round| round[side].latency(quantile).as_secs_f64() * 1e6);
        let ratio = median(micros(1).zip(micros(0)).map(|(own, bare)| own / bare));
        let note = format!("{:.0} µs against {:.0}", median(micros(1)), median(micros(0)));
        report.row(&format!("{name}, times bare"), ratio, target, &note);
    }
}

pub fn redis_work(rig: &Rig, report: &mut Report) {
    let [slow, fast] = [1000.0, 20_000.0].map(|rate| {
        let subject = rig.ration(&roomy(), true);
        let commands = || subject.redis().unwrap().info("total_commands_processed");
        let mut load = Load { rate: Some(rate), ..subject.load(1, Keys::uniform(1)) };
        run_for(&mut load, rig.options.warm_up);
        let (before, tally) = (commands(), run_for(&mut load, rig.options.seconds * 5));
        let per_second = (commands() - before) as f64 / tally.elapsed.as_secs_f64();
        report.row(
            &format!("Redis commands a second at {rate} calls"),
            per_second,
            Target::None,
            "heartbeats included",
        );
        per_second
    });
    // One renewal more or less in a sample moves the ratio by about a tenth.
    report.row("at the higher rate, times the lower", fast / slow, AtMost(1.25), "");
}
