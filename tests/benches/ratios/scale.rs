//! Memory, listing, load and reload time, latency and Redis's share of the work.

use std::fs;
use std::time::{Duration, Instant};

use ration_tests::load::{Keys, Load};
use ration_tests::{Http, clear_of_window_turn, eventually, run_ration};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::configs::{ROOM, roomy, rules};
use crate::report::Target::{self, AtMost};
use crate::report::{Report, median};
use crate::rig::{Rig, Server, Subject, holding, scraping};

pub fn memory(rig: &Rig, report: &mut Report) {
    for (keys, server) in [
        (100_000, Server::InMemory),
        (1_000_000, Server::InMemory),
        (10_000_000, Server::InMemory),
        (1_000_000, Server::WithRedis),
    ] {
        clear_of_window_turn(Duration::from_secs(3600), Duration::from_secs(180));
        let target = if keys < 1_000_000 { Target::None } else { AtMost(200.0) };
        let (is_listed, with_redis) = (keys == 1_000_000, server == Server::WithRedis);
        let (subject, keys) = (rig.start(server, holding(keys, &roomy())), rig.many(keys));
        // Connection buffers and code pages belong to no counter.
        subject.run(&mut subject.load(Keys::uniform(1)), rig.options.warm_up / 20);
        let before = subject.fleet()[0].resident_bytes();
        subject.fill(keys);
        let (grown, counters) = (subject.fleet()[0].resident_bytes().saturating_sub(before), subject.stat("counters"));
        let what = format!("{keys} keys, {} Redis", if with_redis { "with" } else { "without" });
        report.row(&what, (grown as f64 / counters as f64).round(), target, &format!("{counters} counters held"));
        if is_listed {
            listing(&subject, report);
        }
    }
}

/// A listing stops at 10,000 counters, so it is the narrow one that has to look at every key.
fn listing(subject: &Subject, report: &mut Report) {
    for (what, prefix) in [("the highest", ""), ("one by prefix", "user=account-00-000000007")] {
        let request = json!({"domain": "bench", "prefix": prefix});
        let request = Http::post(subject.fleet()[0].admin, "/v1/ListCounters").json(&request);
        let (reply, seconds) = scraping(subject.fleet(), || timed(|| request.send()));
        let listed = reply.json()["counters"].as_array().map_or(0, Vec::len);
        assert!(listed > 0, "{reply:?}");
        report.row(&format!("  ms to list {what}"), seconds * 1e3, Target::None, &format!("{listed} listed"));
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

pub fn reload_time(rig: &Rig, report: &mut Report) {
    let config = rules(rig.many(100_000));
    let subject = rig.ration(&config, true);
    let seconds = median((1..=rig.options.rounds.min(3)).map(|round| {
        let changed = config.replacen(&ROOM.to_string(), &(ROOM + round).to_string(), 1);
        scraping(subject.fleet(), || timed(|| reload(&subject, &changed, ROOM + round))).1
    }));
    report.row("seconds from the write to its effect", seconds, Target::None, "");
}

/// Returns once the answers carry `limit`, which the new config must bring.
pub fn reload(subject: &Subject, config: &str, limit: u32) {
    let ration = &subject.fleet()[0];
    ration.write_config(config);
    eventually("the new limit applies", || {
        let answer = ration.hit("bench", "user=probe");
        answer.statuses[0].current_limit.as_ref().is_some_and(|current| current.requests_per_unit == limit)
    });
}

pub fn load_time(rig: &Rig, report: &mut Report) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, rules(rig.many(100_000))).unwrap();
    let seconds = median((0..rig.options.rounds.min(3)).map(|_| {
        let (output, seconds) = timed(|| run_ration(&["validate", file.path().to_str().unwrap()]));
        assert!(output.status.success(), "{output:?}");
        seconds
    }));
    report.row("seconds for `ration validate`", seconds, AtMost(2.0), "");
}

pub fn latency(rig: &Rig, report: &mut Report) {
    let subjects = [rig.bare(), rig.ration(&roomy(), true)];
    let paced = |load| Load { rate: Some(10_000.0), spin: true, ..load };
    let mut loads = subjects.each_ref().map(|subject| paced(subject.load(Keys::uniform(1000))));
    subjects[0].run(&mut loads[0], rig.options.warm_up / 4);
    subjects[1].run(&mut loads[1], rig.options.warm_up);
    let round = |_| [0, 1].map(|side| subjects[side].run(&mut loads[side], rig.options.seconds));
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
        let commands = || subject.redis()[0].info("total_commands_processed");
        let mut load = Load { rate: Some(rate), ..subject.load(Keys::uniform(1)) };
        subject.run(&mut load, rig.options.warm_up);
        let (before, tally) = (commands(), subject.run(&mut load, rig.options.seconds * 10));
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
