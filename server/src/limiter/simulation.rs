//! The promises, checked on a simulated fleet. Every run follows from its seed.
//!
//! `SIMULATION_SEEDS=100000` runs more seeds, and `SIMULATION_SEEDS=41..42` replays one.

mod faults;
mod fleet;
mod limits;

use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::{Ask, Charge, CounterName, Limit, Micros, Refill, Role, Window};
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
