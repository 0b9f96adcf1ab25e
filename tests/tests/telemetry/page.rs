//! Reads a scrape.

use std::net::SocketAddr;

use ration_tests::{Http, Ration, eventually_eq};

pub struct Page(pub String);

impl Page {
    pub fn of(ration: &Ration) -> Self {
        Self::at(ration.debug, "/metrics")
    }

    pub fn at(address: SocketAddr, path: &str) -> Self {
        let reply = Http::get(address, path).send();
        assert_eq!(reply.status, 200, "{reply:?}");
        Self(reply.body)
    }

    /// The value of a series, written as the page has it.
    pub fn get(&self, series: &str) -> Option<f64> {
        self.0.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// The value of each series that starts so.
    pub fn all(&self, start: &str) -> Vec<f64> {
        let lines = self.0.lines().filter(|line| line.starts_with(start));
        lines.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
    }
}

/// Polls, since a page that was slow to make is served again for a while.
#[track_caller]
pub fn assert_series(ration: &Ration, series: &str, expected: u64) {
    eventually_eq(|| (series, Page::of(ration).get(series)), (series, Some(expected as f64)));
}

/// Checks a rule's total, within, near and over, in the domain `shop`.
#[track_caller]
pub fn assert_hits(ration: &Ration, labels: &str, expected: [u64; 4]) {
    for (what, count) in ["total_hits", "within_limit", "near_limit", "over_limit"].into_iter().zip(expected) {
        assert_series(ration, &format!(r#"ratelimit_service_rate_limit_{what}{{domain="shop",{labels}}}"#), count);
    }
}
