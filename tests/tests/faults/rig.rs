//! Three replicas under paced load, and the comparison of what they admitted with what Redis holds.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use ration_tests::fleet::{retire, sum, wait_until_up};
use ration_tests::load::{Keys, Load, Outcome, Running, Tally};
use ration_tests::{Ration, RationBuilder, Redis, clear_of_window_turn, eventually};

/// `busy` keys are leased, `cold` ones go to Redis for each hit, and neither reaches its limit.
const CONFIG: &str = "
domain: shop
descriptors:
- {key: busy, rate_limit: {unit: hour, requests_per_unit: 1000000}}
- {key: cold, rate_limit: {unit: hour, requests_per_unit: 250}}
- {key: quota, rate_limit: {unit: hour, requests_per_unit: 90}}
- {key: burst, rate_limit: {unit: second, requests_per_unit: 30}}
";
/// Calls a second, for each of the two kinds of key.
pub const RATE: u64 = 300;

pub fn shop() -> RationBuilder {
    clear_of_window_turn(Duration::from_secs(3600), Duration::from_secs(60));
    Ration::builder().config(CONFIG)
}

/// With the product's own patience for Redis.
pub fn impatient_shop() -> RationBuilder {
    shop().without_env("MAX_WAIT")
}

pub fn paced(fleet: &[Ration], key: &str, keys: Keys, rate: u64) -> Load {
    let load = Load::new(fleet.iter().map(|ration| ration.grpc), "shop", &[&format!("{key}={{}}")]);
    Load { keys, rate: Some(rate as f64), connections: 1, in_flight: 100, ..load }
}

/// Makes one hit on a new key, and waits for it to reach `redis`.
#[track_caller]
pub fn assert_counts_in(redis: &Redis, ration: &Ration, key: &str) {
    ration.hit("shop", &format!("cold={key}"));
    ration_tests::eventually_eq(|| redis.stored_total(&format!("shop:cold={key}:f3600")), 1);
}

pub struct Rig {
    pub fleet: Vec<Ration>,
    loads: [(&'static str, Running); 2],
}

impl Rig {
    /// Returns once the load has run for a while.
    pub fn start(builder: &RationBuilder) -> Self {
        let fleet = builder.start_fleet(3);
        let loads = [("busy", 4), ("cold", 400)]
            .map(|(key, keys)| (key, paced(&fleet, key, Keys::uniform(keys), RATE).spawn()));
        let rig = Self { fleet, loads };
        rig.carry_on();
        rig
    }

    /// Lets about half a second of load through.
    pub fn carry_on(&self) {
        let goal = sum(&self.fleet, "decisions") + RATE;
        eventually("the load is answered", || {
            sleep(Duration::from_millis(50));
            sum(&self.fleet, "decisions") >= goal
        });
    }

    /// Waits for recovery, then stops the load and the fleet. No call may have failed.
    pub fn audit<'a>(mut self, name: &str, primaries: impl IntoIterator<Item = &'a Redis>) -> Audit {
        wait_until_up(&self.fleet);
        self.carry_on();
        let tallies = self.loads.map(|(key, load)| (key, load.stop()));
        retire(&mut self.fleet);

        let mut stored: BTreeMap<_, _> = primaries.into_iter().flat_map(Redis::stored_totals).collect();
        let (mut admitted, mut lost, mut surplus) = (0, 0, 0);
        for (kind, tally) in &tallies {
            assert_eq!((tally.failed(), tally.denied()), (0, 0), "failed and denied {kind} calls");
            for (key, hits) in tally.by_key(Outcome::Admitted) {
                let held = stored.remove(&format!("shop:{kind}={key:09}:f3600")).unwrap_or(0);
                admitted += hits;
                lost += hits.saturating_sub(held);
                surplus += held.saturating_sub(hits);
            }
        }
        println!("{name}: {admitted} admitted, 0 failed; Redis lacks {lost} of them and holds {surplus} too many");
        let [_, (_, cold)] = tallies;
        Audit { lost, surplus, cold }
    }
}

pub struct Audit {
    /// Hits that were admitted, and that Redis does not hold.
    pub lost: u64,
    pub surplus: u64,
    /// The calls that need Redis.
    pub cold: Tally,
}

impl Audit {
    #[track_caller]
    pub fn assert_exact(&self) {
        assert_eq!((self.lost, self.surplus), (0, 0), "hits lost, and hits counted twice");
    }

    /// After Redis has lost writes. Replicas restore a maximum, which can hide a hit that one of them
    /// made meanwhile, or keep credit that one has returned. The bound is a second of the load.
    #[track_caller]
    pub fn assert_nearly_exact(&self) {
        assert!(self.lost + self.surplus <= 2 * RATE, "{} lost, {} too many", self.lost, self.surplus);
    }
}
