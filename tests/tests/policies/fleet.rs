//! Replicas that are asked in turn, as Envoy asks them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ration_proto::rls::{RateLimitDescriptor, RateLimitRequest, RateLimitResponse};
use ration_tests::{Ration, Redis, Verdict, clear_of_the_hour, eventually_eq, request, request_of, weighted};

pub struct Fleet {
    pub replicas: Vec<Ration>,
    pub redis: Option<Redis>,
    calls: AtomicUsize,
}

/// Runs `check` against both stores at once. `rules` is a config without its `domain`.
pub fn in_both_stores(rules: &str, check: impl Fn(&Fleet) + Sync) {
    each(&[("memory", false), ("Redis", true)], |&shared| check(&Fleet::start(rules, shared)));
}

/// Runs each case in a thread of its name, so that their waits overlap.
pub fn each<T: Sync>(cases: &[(&str, T)], check: impl Fn(&T) + Sync) {
    let parent = thread::current().name().unwrap_or_default().to_owned();
    thread::scope(|scope| {
        for (name, case) in cases {
            thread::Builder::new().name(format!("{parent}, {name}")).spawn_scoped(scope, || check(case)).unwrap();
        }
    });
}

impl Fleet {
    pub fn start(rules: &str, shared: bool) -> Self {
        clear_of_the_hour();
        let (builder, redis) = (Ration::builder().config(format!("domain: d\n{rules}")), shared.then(Redis::start));
        let replicas =
            redis.as_ref().map_or_else(|| vec![builder.start()], |it| builder.clone().redis(it).start_fleet(2));
        Self { replicas, redis, calls: Default::default() }
    }

    pub fn decide(&self, request: &RateLimitRequest) -> RateLimitResponse {
        self.replicas[self.calls.fetch_add(1, Ordering::Relaxed) % self.replicas.len()].decide(request)
    }

    pub fn hit(&self, descriptor: &str) -> RateLimitResponse {
        self.decide(&request("d", &[descriptor]))
    }

    /// A hit that states its weight, as a report of usage does.
    pub fn spend(&self, descriptor: &str, cost: u64) -> RateLimitResponse {
        self.decide(&request_of("d", [weighted(descriptor, cost)]))
    }

    pub fn refund(&self, descriptor: &str, cost: u64) {
        let refund = RateLimitDescriptor { is_negative_hits: true, ..weighted(descriptor, cost) };
        assert!(self.decide(&request_of("d", [refund])).allowed());
    }

    pub fn admitted(&self, descriptor: &str, calls: usize) -> usize {
        (0..calls).filter(|_| self.hit(descriptor).allowed()).count()
    }

    /// Hits until a denial, and returns it.
    pub fn denial(&self, descriptor: &str) -> RateLimitResponse {
        (0..200).map(|_| self.hit(descriptor)).find(|answer| !answer.allowed()).expect("a denial")
    }

    /// Waits until every replica says that this much is left.
    #[track_caller]
    pub fn assert_left(&self, descriptor: &str, left: u32) {
        let read = || Vec::from_iter(self.replicas.iter().map(|ration| ration.left("d", descriptor)));
        eventually_eq(|| (descriptor, read()), (descriptor, vec![left; self.replicas.len()]));
    }
}

/// The first status's `duration_until_reset`.
pub fn reset(answer: &RateLimitResponse) -> u64 {
    answer.statuses[0].duration_until_reset.unwrap().seconds as u64
}

/// The name of the first status's limit.
pub fn binding(answer: &RateLimitResponse) -> &str {
    &answer.statuses[0].current_limit.as_ref().unwrap().name
}

#[track_caller]
pub fn retry_after(denial: &RateLimitResponse) -> u64 {
    denial.header("retry-after").unwrap_or_else(|| panic!("no Retry-After in {denial:?}")).parse().unwrap()
}

pub fn sleep(seconds: u64) {
    thread::sleep(Duration::from_secs(seconds));
}

pub fn unix_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

/// Asserts that a time which began as `seconds` has lost no more than a slow test can take.
#[track_caller]
pub fn assert_about(time: u64, seconds: u64) {
    assert!((seconds - 30..=seconds).contains(&time), "{time} s is not about {seconds} s");
}
