//! Waiting for conditions and the clock.

use std::fmt::Debug;
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// How long anything may take on a busy machine before a test gives up.
pub const PATIENCE: Duration = Duration::from_secs(30);
const POLL_EVERY: Duration = Duration::from_millis(10);

/// Polls until `holds`. `what` completes the sentence "gave up waiting until ...".
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    within(PATIENCE, what, holds);
}

/// [`eventually`], for a promise that states its own deadline.
#[track_caller]
pub fn within(limit: Duration, what: &str, holds: impl FnMut() -> bool) {
    assert!(poll(limit, holds), "gave up after {limit:?} waiting until {what}");
}

/// Polls until `read` gives `expected`, and shows the last reading if it never does.
#[track_caller]
pub fn eventually_eq<T: PartialEq + Debug>(mut read: impl FnMut() -> T, expected: T) {
    if !poll(PATIENCE, || read() == expected) {
        assert_eq!(read(), expected, "after waiting {PATIENCE:?}");
    }
}

fn poll(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    loop {
        let last_try = Instant::now() >= deadline;
        if holds() {
            return true;
        } else if last_try {
            return false;
        }
        thread::sleep(POLL_EVERY);
    }
}

/// Sleeps into the next fixed window if less than `needed` is left of this one.
pub fn clear_of_window_turn(window: Duration, needed: Duration) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let left = window - Duration::from_nanos((now.as_nanos() % window.as_nanos()) as u64);
    if left < needed {
        thread::sleep(left + Duration::from_millis(20));
    }
}

/// Makes sure that no window of an hour or more ends in the next half minute.
pub fn clear_of_the_hour() {
    clear_of_window_turn(Duration::from_secs(3600), PATIENCE);
}
