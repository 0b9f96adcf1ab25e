//! For a proxy that enforces limits itself, and only reports what it has admitted.

use super::plan::Purpose;
use super::{Decider, RequestError};
use crate::entry::Entry;
use crate::limiter::{Ask, Role};
use crate::rules::Domain;

impl Decider {
    /// The limits on a descriptor now, as asks that spend nothing. Those in shadow mode are advisory.
    /// Soft limits and lockouts are left out, since they need each request to be decided here.
    pub fn limits_on(&self, domain: &Domain, entries: Vec<Entry>) -> Result<Vec<Ask>, RequestError> {
        let asks = self.plan_peek(domain, entries)?;
        let kept = asks.filter(|(_, purpose)| !matches!(purpose, Purpose::Soft { .. } | Purpose::Lockout));
        let mut limits: Vec<_> = kept.map(|(ask, _)| ask).collect();
        if self.options.shadow_mode {
            limits.iter_mut().for_each(|ask| ask.role = Role::Advisory);
        }
        Ok(limits)
    }
}
