//! Which key each call is about.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;

/// A seeded source of key numbers.
#[derive(Clone)]
pub struct Keys(Source);

#[derive(Clone)]
enum Source {
    Uniform(Rng, u32),
    Zipf(Rng, Arc<[f64]>),
    InTurn(std::iter::Cycle<Range<u32>>),
}

impl Keys {
    pub fn uniform(count: u32) -> Self {
        Self(Source::Uniform(Rng::with_seed(1), count))
    }

    /// Key n is drawn in proportion to 1 / (n + 1).
    pub fn zipf(count: u32) -> Self {
        let cumulative = (1..=count).scan(0.0, |sum, rank| {
            *sum += 1.0 / f64::from(rank);
            Some(*sum)
        });
        Self(Source::Zipf(Rng::with_seed(1), cumulative.collect()))
    }

    /// Each key in order, then again from the first.
    pub fn in_turn(count: u32) -> Self {
        Self(Source::InTurn((0..count).cycle()))
    }

    pub fn always_new() -> Self {
        Self::in_turn(1_000_000_000)
    }

    pub(super) fn draw(&mut self) -> u32 {
        match &mut self.0 {
            Source::Uniform(rng, count) => rng.u32(..*count),
            Source::Zipf(rng, cumulative) => {
                let point = rng.f64() * cumulative[cumulative.len() - 1];
                cumulative.partition_point(|&sum| sum < point) as u32
            }
            Source::InTurn(keys) => keys.next().expect("at least one key"),
        }
    }
}
