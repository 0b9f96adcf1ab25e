//! The Ration rate-limit service.
//!
//! A call passes [`api`] → [`decision`] → [`rules`] → [`limiter`]. Behind the limiter, [`sync`] is the
//! only code that knows Redis.

pub mod admin;
pub mod api;
pub mod board;
pub mod cli;
pub mod clock;
pub mod decision;
pub mod entry;
pub mod limiter;
pub mod listener;
mod log_target;
pub mod reload;
pub mod rules;
pub mod serve;
pub mod settings;
pub mod sync;
pub mod telemetry;
pub mod tls;
mod wire;

/// Property tests replay the same cases on every run, unless `PROPTEST_RNG_SEED` picks others.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    match config.rng_seed {
        RngSeed::Random => Config { rng_seed: RngSeed::Fixed(1), ..config },
        RngSeed::Fixed(_) => config,
    }
}
