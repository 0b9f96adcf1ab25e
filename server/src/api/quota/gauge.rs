//! A sum over the whole fleet, to which each stream adds a term and later replaces it.
//!
//! It is an ordinary sliding counter, so it needs nothing new of the store, and the term of a replica
//! that dies drops out by itself.

use std::num::NonZeroU32;

use super::LIFETIME;
use crate::decision::Decider;
use crate::limiter::{Ask, Charge, CounterName, Limit, Micros, Overshoot, Role, Window};

const WINDOW: Window = Window::Sliding { seconds: NonZeroU32::new(LIFETIME.as_secs() as u32).unwrap() };

#[derive(Debug, Default)]
pub struct Gauge(Option<Term>);

#[derive(Debug)]
struct Term {
    name: CounterName,
    amount: u64,
    added_at: Micros,
}

impl Gauge {
    pub async fn set(&mut self, decider: &Decider, name: CounterName, amount: u64) {
        let added = write(name.clone(), limit(), amount, Charge::Always);
        let asks = decider.resolve_patiently([added].into_iter().chain(self.withdrawal()).collect()).await;
        self.0 = asks.first().filter(|ask| ask.charged()).map(|ask| Term { name, amount, added_at: ask.outcome.at });
    }

    pub async fn clear(&mut self, decider: &Decider) {
        if let Some(withdrawal) = self.withdrawal() {
            decider.resolve_patiently(vec![withdrawal]).await;
        }
    }

    /// The sum with this stream's term in it. None if the store did not say.
    pub async fn total(&self, decider: &Decider) -> Option<u64> {
        let asks = decider.resolve_patiently(vec![read(self.0.as_ref()?.name.clone(), limit())]).await;
        asks.first().filter(|ask| !ask.outcome.degraded).map(|ask| ask.outcome.used)
    }

    fn withdrawal(&mut self) -> Option<Ask> {
        let Term { name, amount, added_at } = self.0.take()?;
        Some(write(name, limit(), amount, Charge::Refund { charged_at: Some(added_at) }))
    }
}

fn limit() -> Limit {
    Limit::new(u32::MAX, WINDOW)
}

/// Neither waits nor takes a lease, which other replicas would count as spent.
pub fn write(name: CounterName, limit: Limit, amount: u64, charge: Charge) -> Ask {
    Ask::new(name, Limit { overshoot: Overshoot::Unbounded, ..limit }, amount, charge, Role::Advisory)
}

/// Asks the store, unless it has just said.
pub fn read(name: CounterName, limit: Limit) -> Ask {
    Ask::new(name, Limit { overshoot: Overshoot::default(), ..limit }, 0, Charge::Never, Role::Advisory)
}
