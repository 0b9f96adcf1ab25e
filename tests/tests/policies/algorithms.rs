//! Windows, buckets, calendars and lists of limits.

use std::time::{Duration, Instant};

use ration_tests::{Ration, Verdict, clear_of_window_turn, eventually, request};

use crate::fleet::{Fleet, assert_about, binding, each, in_both_stores, reset, sleep, unix_now};

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

#[test]
fn all_limits_of_a_list_must_pass_and_a_denial_charges_none() {
    let rules = "descriptors:
- key: user
  rate_limit: {name: daily, algorithm: token_bucket, unit: day, requests_per_unit: 1, burst: 5}
  rate_limits:
  - {name: hourly, algorithm: token_bucket, unit: hour, requests_per_unit: 1, burst: 3}
  - {name: loose, unit: hour, unit_multiplier: 5, requests_per_unit: 100}
- {key: site, rate_limit: {unit: hour, requests_per_unit: 100}}";
    in_both_stores(rules, |fleet| {
        let both = request("d", &["user=al", "site=all"]);
        for left in [2, 1, 0] {
            let answer = fleet.decide(&both);
            assert_eq!((answer.allowed(), binding(&answer), answer.remaining()[0]), (true, "hourly", left));
        }
        for denial in [(); 6].map(|()| fleet.decide(&both)) {
            assert_eq!((denial.allowed(), binding(&denial)), (false, "hourly"));
            assert_about(reset(&denial), HOUR);
        }
        fleet.assert_left("site=all", 97);
        // Had the six denials been charged to the daily limit, this would not be enough.
        fleet.refund("user=al", 1);
        fleet.assert_left("user=al", 1);

        // A weighted hit pays even when denied. Of two limits that deny, the longer wait binds.
        assert!(!fleet.spend("user=al", 3).allowed());
        let binds = |ration: &Ration| binding(&ration.hit("d", "user=al")) == "daily";
        eventually("the daily limit binds", || fleet.replicas.iter().all(binds));
        assert_about(reset(&fleet.hit("user=al")), DAY);
    });
}

#[test]
fn each_algorithm_admits_its_limit_and_takes_refunds_but_never_past_empty() {
    let rules = "descriptors:
- {key: fixed, rate_limit: {unit: hour, unit_multiplier: 2, requests_per_unit: 4}}
- {key: calendar, rate_limit: {unit: week, time_zone: Asia/Tokyo, requests_per_unit: 4}}
- {key: sliding, rate_limit: {algorithm: sliding_window, unit: hour, requests_per_unit: 4}}
- {key: greedy, rate_limit: {algorithm: token_bucket, unit: hour, requests_per_unit: 4}}
- {key: interval, rate_limit: {algorithm: token_bucket, refill: interval, unit: hour, requests_per_unit: 2, burst: 4}}";
    in_both_stores(rules, |fleet| {
        let keys = ["fixed=a", "calendar=a", "sliding=a", "greedy=a", "interval=a"];
        each(&keys.map(|key| (key, key)), |key| {
            assert_eq!(fleet.admitted(key, 8), 4);
            for (refund, left) in [(1, 1), (1_000_000, 4)] {
                fleet.refund(key, refund);
                fleet.assert_left(key, left);
                assert_eq!(fleet.admitted(key, 8), left as usize);
            }
        });
        let (now, fixed) = (unix_now(), fleet.hit("fixed=a"));
        assert_eq!(fixed.statuses[0].current_limit.as_ref().unwrap().unit_multiplier, Some(2.into()));
        assert_about(now + reset(&fixed), (now + 1).next_multiple_of(2 * HOUR));
        assert!((HOUR - 30..=HOUR + HOUR / 16).contains(&reset(&fleet.hit("sliding=a"))));
        assert_about(reset(&fleet.hit("greedy=a")), HOUR / 4);
        assert_about(reset(&fleet.hit("interval=a")), HOUR);
    });
}

#[test]
fn a_sliding_window_allows_no_second_burst_at_the_edge() {
    let rules = "descriptors:
- {key: fixed, rate_limit: {unit: second, unit_multiplier: 2, requests_per_unit: 3}}
- {key: sliding, rate_limit: {algorithm: sliding_window, unit: second, unit_multiplier: 2, requests_per_unit: 3}}";
    in_both_stores(rules, |fleet| {
        let window = Duration::from_secs(2);
        clear_of_window_turn(window, window);
        sleep(1);
        let started = Instant::now();
        assert_eq!((fleet.admitted("fixed=a", 3), fleet.admitted("sliding=a", 3)), (3, 3));
        clear_of_window_turn(window, window);
        assert_eq!(fleet.admitted("fixed=a", 3), 3);
        eventually("the window slides on", || fleet.hit("sliding=a").allowed());
        assert!(started.elapsed() >= window);
    });
}

#[test]
fn a_bucket_gains_its_tokens_one_by_one_or_all_at_the_end_of_the_period() {
    let rules = "descriptors:
- {key: greedy, rate_limit: {algorithm: token_bucket, unit: second, unit_multiplier: 100, requests_per_unit: 100}}
- {key: interval, rate_limit: {algorithm: token_bucket, refill: interval, unit: second, unit_multiplier: 2, requests_per_unit: 50, burst: 100}}";
    in_both_stores(rules, |fleet| {
        each(&[("greedy", ("greedy=a", 1, 1)), ("interval", ("interval=a", 2, 50))], |&(key, seconds, tokens)| {
            let started = Instant::now();
            assert_eq!(fleet.spend(key, 100).remaining(), [0]);
            eventually("it gains tokens", || fleet.spend(key, 0).remaining() != [0]);
            let gained = u64::from(fleet.spend(key, 0).remaining()[0]);
            assert!(gained % tokens == 0 && gained / tokens <= started.elapsed().as_secs() / seconds, "{gained}");
        });
    });
}

#[test]
fn a_slow_bucket_is_kept_until_it_would_be_full() {
    let rules =
        "descriptors: [{key: k, rate_limit: {algorithm: token_bucket, unit: minute, requests_per_unit: 1, burst: 50}}]";
    let fleet = Fleet::start(rules, true);
    assert_eq!(fleet.admitted("k=a", 55), 50);
    let redis = fleet.redis.as_ref().unwrap();
    let keys: Vec<String> = redis.query(&["KEYS", "*k=a*"]);
    let lives: u64 = redis.query(&["TTL", &keys[0]]);
    assert!((50 * 60 - 30..52 * 60).contains(&lives), "{lives} s");
}

#[test]
fn calendar_windows_end_at_local_midnight_in_summer_and_in_winter() {
    let rules = "descriptors:
- {key: day, rate_limit: {unit: day, time_zone: Asia/Tokyo, requests_per_unit: 1}}
- {key: week, rate_limit: {unit: week, time_zone: Asia/Tokyo, requests_per_unit: 1}}
- {key: month, rate_limit: {unit: month, time_zone: Asia/Tokyo, requests_per_unit: 1}}
- {key: half, rate_limit: {unit: month, unit_multiplier: 6, time_zone: Europe/Paris, requests_per_unit: 1}}
- {key: year, rate_limit: {unit: year, time_zone: America/New_York, requests_per_unit: 1}}";
    // Each month from 1970 to 2099, counted from 0 for January, with its start in UTC.
    let months = || {
        (0..130 * 12).scan(0, |start, month: usize| {
            let february = if month / 12 % 4 == 2 { 29 } else { 28 };
            let days = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month % 12];
            Some((month % 12, std::mem::replace(start, *start + days * DAY)))
        })
    };
    in_both_stores(rules, |fleet| {
        let now = unix_now();
        let next = |turns: &mut dyn Iterator<Item = u64>| turns.filter(|&turn| turn > now).min().unwrap();
        let paris =
            |(month, start): (usize, u64)| (month % 6 == 0).then(|| start - if month == 0 { HOUR } else { 2 * HOUR });
        for (key, turn) in [
            ("day=a", next(&mut (1..50_000).map(|day| day * DAY - 9 * HOUR))),
            ("week=a", next(&mut (0..7000).map(|week| (week * 7 + 4) * DAY - 9 * HOUR))),
            ("month=a", next(&mut months().skip(1).map(|(_, start)| start - 9 * HOUR))),
            ("half=a", next(&mut months().skip(1).filter_map(paris))),
            ("year=a", next(&mut months().step_by(12).map(|(_, start)| start + 5 * HOUR))),
        ] {
            assert_eq!(fleet.admitted(key, 3), 1, "{key}");
            assert_about(now + reset(&fleet.hit(key)), turn);
        }
    });
}
