//! A counter's side of an operator's requests.

use super::{Counter, Scene};
use crate::limiter::inspect::Held;
use crate::limiter::lane::Visit;
use crate::limiter::lease::Moment;

impl Counter {
    /// Distrusts the view and fetches a new one, outside the refresh budget. Credit from before a
    /// reset is dropped when it arrives.
    pub fn outdate(&mut self, scene: Scene<'_>) {
        self.viewed = Moment::long_before(scene.now);
        self.schedule(Visit::Now, scene);
    }

    pub fn held(&self) -> Held {
        Held { name: String::from_utf8_lossy(&self.name).into_owned(), window: self.window, tally: self.tally.clone() }
    }
}
