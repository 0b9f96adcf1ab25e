//! What holds while the store keeps its data, however late and often its batches arrive.

use super::*;
use crate::limiter::{MAX_COUNT, Overshoot, SECOND};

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
fn a_margin_bounds_the_overshoot() {
    for_each_seed(|rng| {
        let mut fleet = unreliable_fleet(rng);
        let limit = Limit { overshoot: Overshoot::Margin(50_000), ..any_limit(&mut fleet.rng, FOR_EVER) };
        load(&mut fleet, SECOND, 8, |fleet| vec![hit("key", limit, any_cost(&mut fleet.rng, &limit))]);
        assert!(sum(&admitted(&fleet, "key")) <= u64::from(limit.max) * 105 / 100, "{limit:?}");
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
