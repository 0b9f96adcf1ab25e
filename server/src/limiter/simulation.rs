//! The promises, checked on a simulated fleet. Every run follows from its seed.
//!
//! `SIMULATION_SEEDS=100000` runs more seeds, and `SIMULATION_SEEDS=41..42` replays one.

mod fleet;

use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::{Ask, Charge, CounterName, Limit, MAX_COUNT, Micros, Overshoot, Refill, Role, SECOND, Window};
use fleet::{Decided, Fleet, STEP};

/// Long enough that nothing is forgotten during a run.
const FOR_EVER: u32 = 100_000_000;

fn for_each_seed(check: impl Fn(Rng)) {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "60".to_owned());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        assert!(catch_unwind(AssertUnwindSafe(|| check(Rng::with_seed(seed)))).is_ok(), "with the seed {seed}");
    }
}

fn any_limit(rng: &mut Rng, seconds: u32) -> Limit {
    let max = rng.choice([1_u32, 5, 37, 100, 1000, 60_000]).unwrap();
    let (seconds, tokens) = (NonZeroU32::new(seconds).unwrap(), NonZeroU32::new(max.div_ceil(rng.u32(1..3))).unwrap());
    let window = match rng.u8(0..4) {
        0 => Window::Fixed { seconds },
        1 => Window::Sliding { seconds },
        2 => Window::Bucket { seconds, tokens, refill: Refill::Greedy },
        _ => Window::Bucket { seconds, tokens, refill: Refill::Interval },
    };
    let slow = Window::Bucket { seconds, tokens: NonZeroU32::MIN, refill: Refill::Greedy };
    Limit::new(
        max,
        if seconds.get() == FOR_EVER && window.refills().is_some_and(|refills| refills.steps > 1) {
            slow
        } else {
            window
        },
    )
}

fn any_fleet(mut rng: Rng) -> Fleet {
    let (replicas, lanes) = (rng.usize(1..=5), rng.usize(1..=2));
    let mut fleet = Fleet::new(rng, replicas, lanes);
    fleet.step();
    fleet
}

/// A fleet whose batches are delayed, lost and repeated.
fn unreliable_fleet(rng: Rng) -> Fleet {
    let mut fleet = any_fleet(rng);
    (fleet.max_delay, fleet.loss_percent) = (fleet.rng.u64(0..3), fleet.rng.choice([0, 5, 25]).unwrap());
    fleet
}

fn name(key: &str) -> CounterName {
    CounterName::new(key)
}

fn hit(key: &str, limit: Limit, cost: u64) -> Ask {
    Ask::new(name(key), limit, cost, Charge::IfAllowed, Role::Required)
}

/// Large limits get large costs, so that they are reached, and leased, in few calls.
fn any_cost(rng: &mut Rng, limit: &Limit) -> u64 {
    rng.u64(1..=u64::from(limit.max / 300).max(1))
}

/// Sends up to `most` calls a step to random replicas, for `time`.
fn load(fleet: &mut Fleet, time: Micros, most: usize, mut request: impl FnMut(&mut Fleet) -> Vec<Ask>) {
    for _ in 0..time / STEP {
        for _ in 0..fleet.rng.usize(most / 2..=most) {
            let (replica, asks) = (fleet.rng.usize(..fleet.replicas.len()), request(fleet));
            if fleet.replicas[replica].is_ready() {
                fleet.offer(replica, asks);
            }
        }
        fleet.step();
    }
}

/// The time and cost of every hit on a key that `counts`, in order of time.
fn hits(fleet: &Fleet, key: &str, counts: impl Fn(&Decided, &Ask) -> bool) -> Vec<(Micros, u64)> {
    let (name, mut hits) = (name(key), Vec::new());
    for decided in &fleet.decided {
        hits.extend(
            decided
                .asks
                .iter()
                .filter(|ask| ask.name == name && counts(decided, ask))
                .map(|ask| (decided.at, ask.cost)),
        );
    }
    hits.sort_unstable();
    hits
}

fn admitted(fleet: &Fleet, key: &str) -> Vec<(Micros, u64)> {
    hits(fleet, key, |decided, _| decided.allowed)
}

fn sum(hits: &[(Micros, u64)]) -> u64 {
    hits.iter().map(|hit| hit.1).sum()
}

fn stored(fleet: &Fleet, key: &str, limit: &Limit) -> u64 {
    fleet.store.total(name(key).as_bytes(), &limit.window, fleet.now)
}

/// The most that the hits pass a limit by, worked out from its definition alone.
/// For a bucket, `slack` is how far a hit's time may be from its grant's.
fn excess(hits: &[(Micros, u64)], limit: &Limit, slack: Micros) -> u64 {
    let (max, length) = (u64::from(limit.max), limit.window.length());
    let most = match limit.window {
        Window::Bucket { tokens, refill, .. } => {
            let rate = f64::from(tokens.get()) / length as f64;
            let (mut level, mut peak, mut last) = (0.0_f64, 0.0_f64, 0);
            for &(at, cost) in hits {
                level = (level - (at - last) as f64 * rate).max(0.0) + cost as f64;
                (peak, last) = (peak.max(level), at);
            }
            // A span may begin just before a refill, and so hold one more than its length earns.
            let step = if refill == Refill::Interval { u64::from(tokens.get()) } else { 1 };
            ((peak - slack as f64 * rate) as u64).saturating_sub(step + max / 100)
        }
        Window::Sliding { .. } => {
            let (mut first, mut held, mut peak) = (0, 0, 0);
            for &(at, cost) in hits {
                held += cost;
                while at - hits[first].0 > length {
                    held -= hits[first].1;
                    first += 1;
                }
                peak = peak.max(held);
            }
            peak
        }
        _ => hits.chunk_by(|a, b| a.0 / length == b.0 / length).map(sum).max().unwrap_or(0),
    };
    most.saturating_sub(max)
}

#[test]
fn no_limit_is_passed_whatever_batches_and_replicas_do() {
    for_each_seed(|rng| {
        let mut fleet = unreliable_fleet(rng);
        let (own, shared) = (any_limit(&mut fleet.rng, 1), any_limit(&mut fleet.rng, 1));
        load(&mut fleet, 5 * SECOND / 2, 4, |fleet| {
            if fleet.rng.u32(0..600) == 0 {
                let replica = fleet.rng.usize(..fleet.replicas.len());
                fleet.crash(replica);
            }
            let mut asks = vec![hit("own", own, any_cost(&mut fleet.rng, &own))];
            asks.extend(fleet.rng.bool().then(|| hit("shared", shared, any_cost(&mut fleet.rng, &shared))));
            asks
        });
        // A bucket's grant is timed by the store, and its hit by a replica, once every lane has answered.
        let slack = 2 * fleet.longest_flight + STEP;
        for (key, limit) in [("own", own), ("shared", shared)] {
            assert_eq!(excess(&admitted(&fleet, key), &limit, slack), 0, "{limit:?}");
        }
    });
}

#[test]
fn demand_past_a_limit_gets_nearly_all_of_it() {
    for_each_seed(|rng| {
        let mut fleet = unreliable_fleet(rng);
        let limit =
            Limit { max: fleet.rng.choice([1, 5, 100, 1000, 2500]).unwrap(), ..any_limit(&mut fleet.rng, FOR_EVER) };
        load(&mut fleet, SECOND / 2, limit.max as usize / 50 + 4, |_| vec![hit("key", limit, 1)]);
        fleet.settle();
        let (admitted, max) = (sum(&admitted(&fleet, "key")), u64::from(limit.max));
        assert!(
            admitted <= max && admitted >= if max <= 100 { max } else { max * 99 / 100 },
            "{admitted} of {limit:?}"
        );
    });
}

#[test]
fn every_window_gives_its_limit_again() {
    for_each_seed(|rng| {
        let mut fleet = any_fleet(rng);
        let limit = loop {
            match any_limit(&mut fleet.rng, 1) {
                limit if limit.max <= 100 => break limit,
                _ => {}
            }
        };
        load(&mut fleet, 5 * SECOND / 2, 3, |_| vec![hit("key", limit, 1)]);
        let regained = match limit.window {
            Window::Bucket { tokens, .. } => 2 * u64::from(tokens.get()),
            _ => 2 * u64::from(limit.max),
        };
        // The last of the three fixed windows may have been too short to fill.
        let least = if matches!(limit.window, Window::Fixed { .. }) {
            regained
        } else {
            regained + u64::from(limit.max) * 9 / 10
        };
        assert!(sum(&admitted(&fleet, "key")) >= least, "{} of {limit:?}", sum(&admitted(&fleet, "key")));
    });
}

#[test]
fn leases_cost_at_most_a_hundredth_of_each_window() {
    for_each_seed(|rng| {
        let mut fleet = any_fleet(rng);
        let (seconds, slides) = (NonZeroU32::MIN, fleet.rng.bool());
        let limit = Limit::new(1_000_000, if slides { Window::Sliding { seconds } } else { Window::Fixed { seconds } });
        // Five replicas' leases of a sliding window are 125 each.
        let cost = if slides { 100 } else { 1000 };
        fleet.run(SECOND - fleet.now % SECOND + STEP);
        // Sliding windows are dear to fill, so all but the end of each is spent in one call.
        let bulk = 1_000_000 - 200 * cost;
        for _ in 0..2 {
            fleet.offer(0, vec![hit("key", limit, bulk)]);
            fleet.step();
            load(&mut fleet, SECOND / 2, 8, |_| vec![hit("key", limit, cost)]);
            // A sliding window is whole again seventeen slots after its last hit.
            fleet.run(if slides { 18 * SECOND / 16 } else { SECOND / 2 - STEP });
            let admitted = sum(&admitted(&fleet, "key"));
            assert!((990_000..=1_000_000).contains(&admitted), "{admitted} of {limit:?}");
            fleet.decided.clear();
        }
    });
}

#[test]
fn debt_for_an_ended_window_never_lands_in_the_next() {
    for_each_seed(|rng| {
        let mut fleet = unreliable_fleet(rng);
        fleet.impatient = true;
        let limit = Limit::new(10_000, Window::Fixed { seconds: NonZeroU32::new(4).unwrap() });
        let turn = limit.window.slot(fleet.now + SECOND).1;
        fleet.run(turn - fleet.now - SECOND);
        load(&mut fleet, SECOND / 4, 2, |_| vec![hit("key", limit, 1)]);
        fleet.replicas.iter_mut().for_each(|replica| replica.is_cut_off = true);
        load(&mut fleet, 3 * SECOND / 2, 2, |_| vec![hit("key", limit, 1)]);
        fleet.settle();
        let since_the_turn = sum(&hits(&fleet, "key", |decided, _| decided.allowed && decided.at >= turn));
        assert!(since_the_turn > 0);
        assert_eq!(stored(&fleet, "key", &limit), since_the_turn);
    });
}

#[test]
fn the_store_ends_with_exactly_what_was_charged() {
    for_each_seed(|rng| {
        let mut fleet = unreliable_fleet(rng);
        fleet.impatient = true;
        let overshoot =
            fleet.rng.choice([Overshoot::Margin(0), Overshoot::Margin(50_000), Overshoot::Unbounded]).unwrap();
        let limits = [(); 2].map(|()| Limit { overshoot, ..any_limit(&mut fleet.rng, FOR_EVER) });
        load(&mut fleet, 3 * SECOND / 2, 3, |fleet| {
            if fleet.rng.u32(0..100) == 0 {
                let replica = fleet.rng.usize(..fleet.replicas.len());
                fleet.replicas[replica].is_cut_off ^= true;
            }
            let mut asks = vec![hit("a", limits[0], any_cost(&mut fleet.rng, &limits[0])), hit("b", limits[1], 1)];
            asks[1].role = fleet.rng.choice([Role::Required, Role::Advisory]).unwrap();
            if limits[0].window.refills().is_none() && fleet.rng.u8(0..20) == 0 {
                asks[0].charge = Charge::Always;
            }
            asks.truncate(fleet.rng.usize(1..=2));
            asks
        });
        fleet.settle();
        for (key, limit) in ["a", "b"].into_iter().zip(limits) {
            let charged = sum(&hits(&fleet, key, |decided, ask| ask.pays(decided.allowed)));
            // A bucket's debt is capped, and replicas that are cut off can each run some up.
            if limit.window.refills().is_none() || charged < u64::from(limit.max) {
                assert_eq!(stored(&fleet, key, &limit), charged, "{key}: {limit:?}");
            }
        }
    });
}

#[test]
fn a_margin_bounds_the_overshoot() {
    for_each_seed(|rng| {
        let mut fleet = unreliable_fleet(rng);
        let limit = Limit { overshoot: Overshoot::Margin(50_000), ..any_limit(&mut fleet.rng, FOR_EVER) };
        load(&mut fleet, SECOND, 8, |fleet| vec![hit("key", limit, any_cost(&mut fleet.rng, &limit))]);
        assert!(sum(&admitted(&fleet, "key")) <= u64::from(limit.max) * 105 / 100, "{limit:?}");
    });
}

#[test]
fn in_an_outage_each_replica_admits_its_share_of_what_was_left() {
    for_each_seed(|rng| {
        let mut fleet = any_fleet(rng);
        fleet.impatient = true;
        let limit = Limit { max: fleet.rng.u32(1..=100), ..any_limit(&mut fleet.rng, FOR_EVER) };
        let before = fleet.rng.u64(0..=limit.max.into());
        for cost in std::iter::once(before).chain(vec![0; fleet.replicas.len()]).enumerate() {
            fleet.offer(cost.0 % fleet.replicas.len(), vec![hit("key", limit, cost.1)]);
            fleet.run(SECOND / 5);
        }
        fleet.decided.clear();
        fleet.replicas.iter_mut().for_each(|replica| replica.is_cut_off = true);
        load(&mut fleet, SECOND, 4, |_| vec![hit("key", limit, 1)]);
        fleet.run(SECOND / 2);
        let share = (u64::from(limit.max) - before).div_ceil(fleet.replicas.len() as u64);
        for replica in 0..fleet.replicas.len() {
            assert_eq!(
                sum(&hits(&fleet, "key", |decided, _| decided.allowed && decided.replica == replica)),
                share,
                "{limit:?}"
            );
        }
    });
}

#[test]
fn a_store_that_restarts_empty_gets_back_what_the_replicas_knew() {
    for_each_seed(|rng| {
        let mut fleet = any_fleet(rng);
        fleet.impatient = true;
        let limit = Limit { max: fleet.rng.choice([100, 60_000]).unwrap(), ..any_limit(&mut fleet.rng, FOR_EVER) };
        let request = |fleet: &mut Fleet| vec![hit("key", limit, any_cost(&mut fleet.rng, &limit))];
        load(&mut fleet, SECOND / 5, 1, request);
        fleet.run(SECOND / 5);
        fleet.replicas.iter_mut().for_each(|replica| replica.is_cut_off = true);
        fleet.restart_store_empty();
        load(&mut fleet, SECOND / 2, 1, request);
        fleet.settle();
        // Credit that went back after another replica last looked is restored too, on the safe side.
        let (admitted, stored) = (sum(&admitted(&fleet, "key")), stored(&fleet, "key", &limit));
        let leases = if limit.max > 100 { u64::from(limit.max) / 100 } else { 0 };
        assert!((admitted..=admitted + leases).contains(&stored), "{stored} stored, {admitted} admitted, {limit:?}");
    });
}

#[test]
fn a_reset_a_refund_or_a_new_limit_is_seen_everywhere_within_a_second() {
    for_each_seed(|rng| {
        let mut fleet = any_fleet(rng);
        let mut limit = Limit { max: fleet.rng.choice([1, 5, 100]).unwrap(), ..any_limit(&mut fleet.rng, FOR_EVER) };
        load(&mut fleet, SECOND / 2, 4, |_| vec![hit("key", limit, 1)]);
        match fleet.rng.u8(0..3) {
            0 => fleet.store.reset(),
            1 => fleet
                .offer(0, vec![Ask { charge: Charge::Refund { charged_at: None }, ..hit("key", limit, MAX_COUNT) }]),
            _ => limit.max *= 2,
        }
        fleet.run(SECOND + 2 * STEP);
        fleet.decided.clear();
        for replica in 0..fleet.replicas.len() {
            fleet.offer(replica, vec![Ask { charge: Charge::Never, ..hit("key", limit, 1) }]);
        }
        fleet.run(2 * STEP);
        assert_eq!(admitted(&fleet, "key").len(), fleet.replicas.len(), "{limit:?}");
    });
}

#[test]
fn a_lowered_limit_lets_at_most_a_hundredth_of_the_old_one_pass() {
    for_each_seed(|rng| {
        let mut fleet = unreliable_fleet(rng);
        let old = Limit { max: 60_000, ..any_limit(&mut fleet.rng, FOR_EVER) };
        load(&mut fleet, SECOND / 4, 4, |_| vec![hit("key", old, 20)]);
        fleet.run(SECOND / 2);
        let new = Limit { max: sum(&admitted(&fleet, "key")) as u32 + 1000, ..old };
        load(&mut fleet, SECOND / 2, 4, |_| vec![hit("key", new, 20)]);
        assert!(sum(&admitted(&fleet, "key")) <= u64::from(new.max + old.max / 100), "{new:?}");
    });
}

#[test]
fn a_clock_that_steps_back_neither_resets_nor_freezes_a_limit() {
    for_each_seed(|rng| {
        let mut fleet = any_fleet(rng);
        let mut limit = Limit { max: 5, ..any_limit(&mut fleet.rng, 1) };
        if let Window::Bucket { tokens, .. } = &mut limit.window {
            *tokens = NonZeroU32::new(5).unwrap();
        }
        // To the start of a window, so that the step alone could end it.
        fleet.run(SECOND - fleet.now % SECOND + STEP);
        fleet.offer(0, vec![hit("key", limit, 5)]);
        fleet.run(2 * STEP);
        fleet.step_store_clock_back(3600 * SECOND);
        let stepped_at = fleet.now;
        let allowed_again = loop {
            fleet.offer(fleet.replicas.len() - 1, vec![hit("key", limit, 5)]);
            fleet.run(4 * STEP);
            if fleet.decided[1..].iter().any(|decided| decided.allowed) || fleet.now > stepped_at + 5 * SECOND {
                break fleet.now - stepped_at;
            }
        };
        assert!((9 * SECOND / 10..3 * SECOND).contains(&allowed_again), "after {allowed_again} µs under {limit:?}");
    });
}

#[test]
fn the_stores_work_for_a_busy_key_does_not_grow_with_its_rate() {
    let batches = [10, 100].map(|calls| {
        let mut fleet = Fleet::new(Rng::with_seed(1), 3, 1);
        let limit = Limit::new(1_000_000_000, Window::Fixed { seconds: NonZeroU32::new(FOR_EVER).unwrap() });
        load(&mut fleet, 2 * SECOND, calls, |_| vec![hit("key", limit, 1)]);
        let waited = |fleet: &Fleet| {
            fleet
                .replicas
                .iter()
                .map(|replica| replica.limiter.stats.waited.load(std::sync::atomic::Ordering::Relaxed))
                .sum::<u64>()
        };
        let before = (fleet.batches, waited(&fleet));
        load(&mut fleet, 4 * SECOND, calls, |_| vec![hit("key", limit, 1)]);
        assert_eq!(waited(&fleet), before.1, "a call on a busy key waited");
        fleet.batches - before.0
    });
    assert!(batches[1] <= batches[0] + 3 && batches[1] <= 20, "{batches:?}");
}
