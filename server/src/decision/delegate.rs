//! For a proxy that enforces limits itself, and only reports what it has admitted.

use tokio::time::Instant;

use super::plan::Purpose;
use super::{Decider, Descriptor, Intent, Request, RequestError};
use crate::entry::Entry;
use crate::limiter::{Ask, Role};
use crate::rules::Domain;

impl Decider {
    /// The limits on a descriptor now, as asks that spend nothing. Those in shadow mode are advisory.
    /// Soft limits and lockouts are left out, since they need each request to be decided here.
    pub fn limits_on(&self, domain: &Domain, entries: Vec<Entry>) -> Result<Vec<Ask>, RequestError> {
        let descriptors = vec![Descriptor { entries, cost: 0, intent: Intent::Peek, limit: None }];
        let request = Request { domain: domain.name.clone(), descriptors, timeout: None };
        let plan = self.plan(Some(domain), &request, self.clock.now())?;
        let asks = plan.asks.into_iter().zip(plan.purposes);
        let kept = asks.filter(|(_, (_, purpose))| !matches!(purpose, Purpose::Soft { .. } | Purpose::Lockout));
        let mut limits: Vec<_> = kept.map(|(ask, _)| ask).collect();
        if self.options.shadow_mode {
            limits.iter_mut().for_each(|ask| ask.role = Role::Advisory);
        }
        Ok(limits)
    }

    /// Has the limiter decide some asks together, for a caller with no deadline of its own.
    pub async fn resolve_patiently(&self, asks: Vec<Ask>) -> Vec<Ask> {
        let started = Instant::now();
        self.resolve(asks, self.clock.at(started), started + self.wait(None)).await
    }
}
