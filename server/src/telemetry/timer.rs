//! A latency histogram that takes no lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Each bucket's upper bound. From 5 ms up they are Prometheus's defaults, which the reference uses.
pub const BOUNDS_IN_MICROS: [u64; 20] = [
    5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
    2_500_000, 5_000_000, 10_000_000,
];

/// The last one has no bound.
pub type Buckets = [Bucket; BOUNDS_IN_MICROS.len() + 1];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bucket {
    pub count: u64,
    /// A sum for each bucket costs no more than one for all, and gives a sink that wants samples their mean.
    pub nanos: u64,
}

#[derive(Default)]
pub struct Timer([[AtomicU64; 2]; BOUNDS_IN_MICROS.len() + 1]);

impl Timer {
    #[inline]
    pub fn record(&self, took: Duration) {
        let nanos = took.as_nanos() as u64;
        let at = BOUNDS_IN_MICROS.iter().take_while(|&&bound| bound * 1000 < nanos).count();
        let [count, sum] = &self.0[at];
        count.fetch_add(1, Relaxed);
        sum.fetch_add(nanos, Relaxed);
    }

    pub fn count(&self) -> u64 {
        self.read().iter().map(|bucket| bucket.count).sum()
    }

    pub fn read(&self) -> Buckets {
        self.0.each_ref().map(|[count, sum]| Bucket { count: count.load(Relaxed), nanos: sum.load(Relaxed) })
    }
}

/// The count and the mean nanoseconds of each bucket that is not empty.
pub fn means(buckets: &Buckets) -> impl Iterator<Item = (u64, u64)> {
    buckets.iter().enumerate().filter(|(_, bucket)| bucket.count > 0).map(|(at, bucket)| {
        // A sample may be read between its count and its sum, which must not move the mean out of the bucket.
        let least = at.checked_sub(1).map_or(0, |below| BOUNDS_IN_MICROS[below] * 1000 + 1);
        let most = BOUNDS_IN_MICROS.get(at).map_or(u64::MAX, |bound| bound * 1000);
        (bucket.count, (bucket.nanos / bucket.count).clamp(least, most))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_its_own_bucket() {
        let timer = Timer::default();
        [3_000, 5_000, 5_001, 60_000_000_000].into_iter().for_each(|nanos| timer.record(Duration::from_nanos(nanos)));
        assert_eq!(means(&timer.read()).collect::<Vec<_>>(), [(2, 4_000), (1, 5_001), (1, 60_000_000_000)]);
    }
}
