//! Waiting for capacity.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Client, Decision, Error, Hit};

const LEAST_JITTER: Duration = Duration::from_millis(10);
const MOST_JITTER: Duration = Duration::from_secs(1);

impl Client {
    /// Checks until the hit is allowed, sleeping for each denial's retry time and some jitter.
    ///
    /// It returns a denial as soon as it is clear that `patience` is not enough, so look at the decision. No check
    /// starts after `patience` has run out, and none follows a failure that may have been charged. With
    /// [`Builder::envoy_api`](crate::Builder::envoy_api), each denial on the way may be charged.
    ///
    /// ```no_run
    /// # use std::time::Duration;
    /// # use ration_client::{Client, Error, Hit};
    /// # async fn run(client: Client) -> Result<(), Error> {
    /// let hit = Hit::new("outbound", ("api", "payments"));
    /// if client.until_allowed(&hit, Duration::from_secs(30)).await?.is_allowed() {
    ///     // Call the third party.
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn until_allowed(&self, hit: &Hit, patience: Duration) -> Result<Decision, Error> {
        let started = Instant::now();
        let mut jitter = LEAST_JITTER;
        loop {
            let decision = self.check(hit).await?;
            let left = patience.saturating_sub(started.elapsed());
            let may_repeat = !decision.failure().is_some_and(Error::may_have_charged);
            let Some(wait) = decision.retry_after().filter(|&wait| may_repeat && wait < left) else {
                return Ok(decision);
            };
            // The more often a caller loses the race for capacity, the bigger the crowd that must spread out.
            let spread = jitter.max(wait / 10).min(MOST_JITTER).min(left - wait);
            sleep(wait + spread.mul_f64(fastrand::f64())).await;
            jitter = MOST_JITTER.min(jitter * 2);
        }
    }
}
