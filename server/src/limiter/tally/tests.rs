//! Each algorithm, through a limiter with no store, against a model too plain to be wrong.

use std::num::NonZeroU32;

use proptest::prelude::*;

use crate::limiter::{
    Ask, Charge, CounterName, Limit, Limiter, Micros, Options, Progress, Refill, Role, SECOND, Window,
};

const START: Micros = 1_800_000_000 * SECOND + 123_456;

/// A pause, then a cost, which is sometimes a refund.
fn traffic() -> impl Strategy<Value = Vec<(Micros, u64, bool)>> {
    let pause = prop_oneof![Just(0), 0..SECOND / 4, 0..4 * SECOND];
    prop::collection::vec((pause, 0..6u64, prop::bool::weighted(0.1)), 1..120)
}

fn positive(most: u32) -> impl Strategy<Value = NonZeroU32> {
    (1..=most).prop_map(|number| NonZeroU32::new(number).unwrap())
}

fn any_window() -> impl Strategy<Value = Window> {
    (positive(5), positive(20), 0..4).prop_map(|(seconds, tokens, kind)| match kind {
        0 => Window::Fixed { seconds },
        1 => Window::Sliding { seconds },
        2 => Window::Bucket { seconds, tokens, refill: Refill::Greedy },
        _ => Window::Bucket { seconds, tokens, refill: Refill::Interval },
    })
}

struct Subject(Limiter, Limit);

impl Subject {
    fn new(max: u32, window: Window) -> Self {
        Self(Limiter::new(Options { memory: 1 << 20, ..Options::default() }), Limit::new(max, window))
    }

    fn ask(&self, cost: u64, charge: Charge, now: Micros) -> Ask {
        let asks = vec![Ask::new(CounterName::new("key"), self.1, cost, charge, Role::Required)];
        let Progress::Decided(mut asks) = self.0.decide(asks, now) else { panic!("nothing waits without a store") };
        asks.remove(0)
    }

    fn hit(&self, cost: u64, is_refund: bool, now: Micros) -> Ask {
        self.ask(cost, if is_refund { Charge::Refund { charged_at: None } } else { Charge::IfAllowed }, now)
    }
}

/// The time of every admitted hit.
#[derive(Default)]
struct Log(Vec<Micros>);

impl Log {
    fn since(&self, start: Micros) -> u64 {
        self.0.iter().filter(|&&at| at >= start).count() as u64
    }

    fn note(&mut self, cost: u64, is_refund: bool, now: Micros) {
        let length = if is_refund { self.0.len().saturating_sub(cost as usize) } else { self.0.len() + cost as usize };
        self.0.resize(length, now);
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases(128))]

    #[test]
    fn a_fixed_window_counts_the_hits_since_it_began(max in 0..20u32, seconds in positive(5), traffic in traffic()) {
        let (subject, mut log, mut now) = (Subject::new(max, Window::Fixed { seconds }), Log::default(), START);
        let length = u64::from(seconds.get()) * SECOND;
        for (pause, cost, is_refund) in traffic {
            now += pause;
            let start = now / length * length;
            let fits = is_refund || log.since(start) + cost <= max.into();
            if fits {
                log.note(cost, is_refund, now);
            }
            let ask = subject.hit(cost, is_refund, now);
            prop_assert_eq!((ask.fits(), ask.outcome.used, ask.outcome.reset_at), (fits, log.since(start), start + length));
        }
    }

    #[test]
    fn a_sliding_window_is_an_exact_log_to_within_a_sixteenth(max in 0..20u32, seconds in positive(5), traffic in traffic()) {
        let (subject, mut log, mut now) = (Subject::new(max, Window::Sliding { seconds }), Log::default(), START);
        let length = u64::from(seconds.get()) * SECOND;
        for (pause, cost, is_refund) in traffic {
            now += pause;
            if subject.hit(cost, is_refund, now).fits() {
                log.note(cost, is_refund, now);
                prop_assert!(log.since(now - length) <= max.into());
            } else {
                prop_assert!(log.since(now - length - length / 16) + cost > max.into());
            }
        }
    }

    #[test]
    fn a_greedy_bucket_gains_tokens_evenly(max in 1..20u32, seconds in positive(5), tokens in positive(20), traffic in traffic()) {
        let subject = Subject::new(max, Window::Bucket { seconds, tokens, refill: Refill::Greedy });
        // A token is this many drops, so that every quantity is whole.
        let drops = u64::from(seconds.get()) * SECOND;
        let (full, mut now) = (u64::from(max) * drops, START);
        let mut held = full;
        for (pause, cost, is_refund) in traffic {
            now += pause;
            held = full.min(held + pause * u64::from(tokens.get()));
            let after = if is_refund { Some(full.min(held + cost * drops)) } else { held.checked_sub(cost * drops) };
            held = after.unwrap_or(held);
            let ask = subject.hit(cost, is_refund, now);
            prop_assert_eq!((ask.fits(), u64::from(ask.remaining())), (after.is_some(), held / drops));
        }
    }

    #[test]
    fn an_interval_bucket_gains_tokens_a_period_at_a_time(max in 1..20u32, seconds in positive(5), tokens in positive(20), traffic in traffic()) {
        let subject = Subject::new(max, Window::Bucket { seconds, tokens, refill: Refill::Interval });
        let (period, full) = (u64::from(seconds.get()) * SECOND, u64::from(max));
        let (mut held, mut next_refill, mut now) = (full, 0, START);
        for (pause, cost, is_refund) in traffic {
            now += pause;
            while held < full && next_refill <= now {
                (held, next_refill) = (full.min(held + u64::from(tokens.get())), next_refill + period);
            }
            if held == full {
                next_refill = now + period;
            }
            let after = if is_refund { Some(full.min(held + cost)) } else { held.checked_sub(cost) };
            held = after.unwrap_or(held);
            let ask = subject.hit(cost, is_refund, now);
            prop_assert_eq!((ask.fits(), u64::from(ask.remaining())), (after.is_some(), held));
        }
    }

    #[test]
    fn a_denial_names_the_first_moment_that_a_retry_fits(max in 1..20u32, window in any_window(), traffic in traffic()) {
        let (subject, mut now) = (Subject::new(max, window), START);
        for (pause, cost, is_report) in traffic {
            now += pause;
            let ask = subject.ask(cost, if is_report { Charge::Always } else { Charge::IfAllowed }, now);
            prop_assert_eq!(ask.outcome.retry_at.is_none(), cost > max.into());
            if let (false, Some(retry_at)) = (ask.fits(), ask.outcome.retry_at) {
                now = retry_at;
                prop_assert!(!subject.ask(cost, Charge::Never, now - 1).fits());
                prop_assert!(subject.ask(cost, Charge::Never, now).fits());
            }
        }
    }

    #[test]
    fn a_counter_is_freed_once_its_count_is_gone_and_no_sooner(window in any_window(), cost in 1..50u64) {
        let subject = Subject::new(50, window);
        let empty_at = subject.hit(cost, false, START).outcome.reset_at;
        subject.0.sweep(empty_at - 1);
        prop_assert_eq!(subject.0.counters(), 1);
        subject.0.sweep(empty_at);
        prop_assert_eq!((subject.0.counters(), subject.0.memory()), (0, 0));
    }
}

#[test]
fn a_huge_report_saturates_and_a_buckets_debt_stops_at_twice_its_capacity() {
    let seconds = NonZeroU32::MIN;
    let window = Subject::new(10, Window::Fixed { seconds });
    for _ in 0..5000 {
        assert!(!window.ask(u64::MAX, Charge::Always, START).fits());
    }
    let bucket = Subject::new(10, Window::Bucket { seconds, tokens: NonZeroU32::MIN, refill: Refill::Greedy });
    assert_eq!(bucket.ask(u64::MAX, Charge::Always, START).outcome.reset_at, START + 20 * SECOND);
}

#[test]
fn a_refund_for_an_ended_window_does_not_reach_the_next() {
    let subject = Subject::new(10, Window::Fixed { seconds: NonZeroU32::MIN });
    subject.hit(5, false, START);
    subject.hit(5, false, START + SECOND);
    assert_eq!(subject.ask(5, Charge::Refund { charged_at: Some(START) }, START + SECOND).outcome.used, 5);
}

#[test]
fn a_call_that_was_held_up_across_a_windows_turn_does_not_reset_the_new_one() {
    let subject = Subject::new(5, Window::Fixed { seconds: NonZeroU32::MIN });
    assert!(subject.hit(5, false, START + 3 * SECOND).fits());
    assert!(!subject.hit(1, false, START).fits());
    assert!(!subject.hit(1, false, START + 3 * SECOND).fits());
}
