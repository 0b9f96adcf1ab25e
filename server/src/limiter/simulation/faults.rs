//! What holds when the store is cut off, loses its data or changes its time.

use super::*;
use crate::limiter::{Overshoot, SECOND};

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
