//! Lets one call in the whole fleet settle a reservation, by a marker counter with a limit of 1.
//!
//! The call that takes the 1 adds another at once. A count of 1 therefore proves nothing yet: it may
//! be a grant that came too late for its call, and is on its way back.

use std::num::NonZeroU32;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Decider, Request, RequestError, Snapshot};
use crate::limiter::{Ask, Charge, CounterName, Limit, OnStoreFailure, Role};

/// How often to look again at a claim that another call has begun.
const RECHECK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Won,
    /// An earlier call won it.
    Lost,
    /// Another call may be winning it.
    Contested,
    /// The store did not answer, or there was no memory for the marker.
    Unknown,
}

impl Decider {
    /// Claims the right to decide `request`, which can then not be refused. Every claim of one `id`
    /// must give the same `lifetime`, in seconds, after which it is forgotten.
    pub async fn claim(
        &self,
        snapshot: &Snapshot,
        request: &Request,
        id: u128,
        lifetime: NonZeroU32,
    ) -> Result<Claim, RequestError> {
        request.check()?;
        snapshot.rules().ok_or(RequestError::NoRules)?;
        let deadline = Instant::now() + self.wait(request.timeout);
        let name = CounterName::bookkeeping(&format!("{id:032x}"), "settled");
        let limit = Limit { on_store_failure: OnStoreFailure::Deny, ..Limit::within(1, lifetime) };
        let add_one = |charge| {
            self.resolve(vec![Ask::new(name.clone(), limit, 1, charge, Role::Required)], self.clock.now(), deadline)
        };
        loop {
            let taken = add_one(Charge::IfAllowed).await.swap_remove(0);
            if taken.outcome.degraded {
                return Ok(Claim::Unknown);
            } else if taken.fits() {
                add_one(Charge::Always).await;
                return Ok(Claim::Won);
            } else if taken.outcome.used > 1 {
                return Ok(Claim::Lost);
            } else if Instant::now() + RECHECK >= deadline {
                return Ok(Claim::Contested);
            }
            sleep(RECHECK).await;
        }
    }
}
