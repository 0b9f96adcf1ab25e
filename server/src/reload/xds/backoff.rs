//! How long to wait before another stream.

use std::time::Duration;

/// Keeps a delay of 0 from becoming a busy loop.
const SHORTEST: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub initial: Duration,
    pub max: Duration,
    /// Each failure in a row multiplies the delay by this. At 1 or less it stays at `initial`.
    pub growth: f64,
    /// Picks each delay at random between `initial` and what it has grown to.
    pub jitter: bool,
    /// The longest delay while there are no rules at all.
    pub while_unconfigured: Duration,
}

impl Backoff {
    /// The delay after `failures` earlier ones in a row. `chance` is from 0 to 1.
    pub(super) fn delay(&self, failures: u32, is_configured: bool, chance: f64) -> Duration {
        let (initial, max) = (self.initial.min(self.max).max(SHORTEST), self.max.max(SHORTEST));
        let grown = initial.as_secs_f64() * self.growth.max(1.0).powf(failures.into());
        let grown = Duration::try_from_secs_f64(grown).map_or(max, |grown| grown.clamp(initial, max));
        let delay = if self.jitter { initial + (grown - initial).mul_f64(chance) } else { grown };
        if is_configured { delay } else { delay.min(self.while_unconfigured).max(SHORTEST) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_from_the_initial_one_to_the_longest() {
        let [initial, max, while_unconfigured] = [10, 60, 3].map(Duration::from_secs);
        let flat = Backoff { initial, max, growth: 0.5, jitter: false, while_unconfigured };
        let delays =
            |backoff: Backoff| [0, 1, 2, 3, u32::MAX].map(|failures| backoff.delay(failures, true, 0.5).as_secs());
        assert_eq!(delays(flat), [10; 5]);
        assert_eq!(delays(Backoff { growth: f64::NAN, ..flat }), [10; 5]);
        assert_eq!(delays(Backoff { growth: 2.0, ..flat }), [10, 20, 40, 60, 60]);
        assert_eq!(delays(Backoff { growth: 2.0, jitter: true, ..flat }), [10, 15, 25, 35, 35]);
        assert_eq!(flat.delay(5, false, 0.5), while_unconfigured);
        assert_eq!(Backoff { initial: Duration::ZERO, ..flat }.delay(0, true, 0.0), SHORTEST);
    }
}
