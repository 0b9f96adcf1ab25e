//! Holds the script, in a real Redis, to the in-memory step.

use std::num::NonZeroU32;

use fastrand::Rng;
use ration_tests::Redis;

use super::codec;
use crate::limiter::model::ModelStore;
use crate::limiter::{
    Ask, Batch, Calendar, Charge, CounterName, Limit, Limiter, Micros, Options, Overshoot, Refill, Reply, Role, SECOND,
    Unit, Window,
};

/// In 2096, so that Redis expires nothing by its real clock.
const START: Micros = 4_000_000_000 * SECOND;

struct Scripted {
    connection: redis::Connection,
    script: redis::Script,
    _server: Redis,
}

impl Scripted {
    fn start() -> Self {
        let server = Redis::start();
        let connection = server.connection();
        let source = super::STEP.replace("call('TIME')", "{ 0, ARGV[5] }");
        assert_ne!(source, super::STEP, "the test must own the script's clock");
        Self { connection, script: redis::Script::new(&source), _server: server }
    }

    fn apply(&mut self, batch: &Batch, number: u64, expected: u64, now: Micros) -> Option<Reply> {
        let mut call = self.script.key("record");
        for op in &batch.counters {
            call.key(format!("{}:{}", String::from_utf8_lossy(batch.name(op)), op.window));
        }
        let answer: Vec<redis::Value> = call
            .arg(number)
            .arg(expected)
            .arg(codec::pack(batch))
            .arg(0)
            .arg(now)
            .invoke(&mut self.connection)
            .unwrap();
        let redis::Value::BulkString(packed) = answer.get(1)? else { panic!("{answer:?}") };
        Some(codec::unpack(batch, packed).unwrap())
    }

    fn command<T: redis::FromRedisValue>(&mut self, words: &[&str]) -> T {
        redis::cmd(words[0]).arg(&words[1..]).query(&mut self.connection).unwrap()
    }
}

fn replica() -> Limiter {
    Limiter::new(Options { lanes: 1, memory: 1 << 20, seed: Some(1), ..Options::default() })
}

fn any_ask(rng: &mut Rng, now: Micros) -> Ask {
    let seconds = NonZeroU32::new(2).unwrap();
    let tokens = NonZeroU32::new(rng.choice([1, 7, 4_000_000_000]).unwrap()).unwrap();
    let window = match rng.u8(0..6) {
        0 => Window::Fixed { seconds },
        1 => Window::Calendar(Calendar::get("Europe/Paris", Unit::Day, 1).unwrap()),
        2 => Window::Bucket { seconds, tokens, refill: rng.choice([Refill::Greedy, Refill::Interval]).unwrap() },
        3 => {
            Window::Bucket { seconds: NonZeroU32::new(1000).unwrap(), tokens: NonZeroU32::MIN, refill: Refill::Greedy }
        }
        _ => Window::Sliding { seconds },
    };
    let overshoot = if rng.u8(0..4) == 0 { Overshoot::Unbounded } else { Overshoot::default() };
    let limit = Limit { overshoot, ..Limit::new(rng.choice([10, 50, 1_000_000]).unwrap(), window) };
    let charge = match rng.u8(0..12) {
        0 => Charge::Never,
        1 | 2 => Charge::Always,
        3 => Charge::Refund { charged_at: rng.bool().then(|| now - rng.u64(0..3 * SECOND)) },
        _ => Charge::IfAllowed,
    };
    let cost = if rng.u8(0..200) == 0 { u64::MAX } else { rng.u64(0..8) };
    let role = if rng.u8(0..4) == 0 { Role::Advisory } else { Role::Required };
    Ask::new(CounterName::new(rng.choice(["a", "b"]).unwrap()), limit, cost, charge, role)
}

#[test]
fn the_script_answers_every_batch_as_the_model_does() {
    let mut redis = Scripted::start();
    for seed in 0..30 {
        let (mut rng, mut model, mut now) = (Rng::with_seed(seed), ModelStore::default(), START);
        let replicas = [replica(), replica()];
        redis.command::<()>(&["FLUSHALL"]);
        for number in 1..=150 {
            now += rng.choice([1, 20_000, 200_000, 700_000]).unwrap() + rng.u64(0..1000);
            match rng.u8(0..100) {
                0 => now -= 3600 * SECOND,
                1 | 2 => {
                    redis.command::<()>(&["FLUSHALL"]);
                    model = ModelStore::default();
                    replicas.iter().for_each(|replica| replica.handle_loss(0, Batch::default(), now));
                }
                _ => {}
            }
            let (limiter, local) = (&replicas[rng.usize(..2)], now - rng.u64(0..150_000));
            for _ in 0..rng.usize(1..8) {
                limiter.decide((0..rng.usize(1..4)).map(|_| any_ask(&mut rng, local)).collect(), local);
            }
            limiter.sweep(local);
            limiter.tick();
            let batch = limiter.next_batch(0, local);
            let reply = model.apply(&batch, now);
            let scripted = redis.apply(&batch, number, 0, now).unwrap();
            for ((op, scripted), modelled) in batch.counters.iter().zip(&scripted.counters).zip(&reply.counters) {
                assert_eq!(scripted, modelled, "seed {seed}, batch {number}: {op:?}");
            }
            assert_eq!(scripted.takes, reply.takes, "seed {seed}, batch {number}");
            limiter.handle_reply(0, batch, &reply, now);
        }
    }
}

fn one_hit(window: Window, cost: u64) -> Batch {
    let limiter = replica();
    limiter.decide(
        vec![Ask::new(CounterName::new("a"), Limit::new(50, window), cost, Charge::IfAllowed, Role::Required)],
        START,
    );
    limiter.next_batch(0, START)
}

#[test]
fn a_batch_applies_once_and_only_after_the_one_before_it() {
    let (mut redis, batch) = (Scripted::start(), one_hit(Window::Fixed { seconds: NonZeroU32::MIN }, 1));
    let mut total =
        |number, expected| redis.apply(&batch, number, expected, START).map(|reply| reply.counters[0].tally.total());
    assert_eq!([total(1, 0), total(1, 0), total(2, 1)], [Some(1), Some(1), Some(2)]);
    assert_eq!(total(1, 0), None, "a copy that arrives after its successor");
    assert_eq!(total(5, 4), None, "a store that has lost batches");
    assert_eq!(total(6, 0), Some(3));
}

#[test]
fn a_key_outlives_its_count_by_a_little_and_a_read_makes_none() {
    let (mut redis, minute) = (Scripted::start(), NonZeroU32::new(60).unwrap());
    let slow_bucket = Window::Bucket { seconds: minute, tokens: NonZeroU32::MIN, refill: Refill::Interval };
    // The start is 40 seconds into a minute, and 2.5 into a sixteenth of one.
    let lifetimes =
        [(Window::Fixed { seconds: minute }, 20), (Window::Sliding { seconds: minute }, 62), (slow_bucket, 3000)];
    for ((window, lifetime), number) in lifetimes.into_iter().zip((1..).step_by(2)) {
        let key = format!("a:{window}");
        redis.apply(&one_hit(window, 0), number, 0, START).unwrap();
        assert!(!redis.command::<bool>(&["EXISTS", &key]));
        redis.apply(&one_hit(window, 50), number + 1, 0, START).unwrap();
        let left = redis.command::<u64>(&["EXPIRETIME", &key]) - START / SECOND;
        assert!((lifetime + 1..=lifetime + 3).contains(&left), "{key} lives {left} s");
    }
}
