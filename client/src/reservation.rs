//! Spending an estimate now, and the real cost later.

use std::time::Duration;

use ration_proto::v1;

use crate::{Client, Decision, Error, Hit};

/// The answer to [`Client::reserve`]. Unless it is settled, the estimate stays charged.
#[derive(Clone, Debug)]
#[must_use = "the reservation may have been denied, and otherwise should be settled"]
pub struct Reservation {
    decision: Decision,
    token: String,
}

impl Reservation {
    /// Whether the work may go ahead.
    #[must_use]
    pub fn is_allowed(&self) -> bool {
        self.decision.is_allowed()
    }

    /// The decision on the estimate.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// What another process needs to settle it. Empty if the service did not allow it.
    pub fn token(&self) -> &str {
        &self.token
    }
}

impl AsRef<str> for Reservation {
    fn as_ref(&self) -> &str {
        self.token()
    }
}

/// What [`Client::settle`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Settlement {
    /// It gave back what was not used, or charged the excess.
    Settled,
    /// Nothing: an earlier call had settled it.
    AlreadySettled,
    /// Nothing: it is too late, and the estimate stays charged.
    Expired,
    /// Nothing: the reservation was denied, or [`OnFailure`](crate::OnFailure) answered it.
    NotReserved,
}

impl Client {
    /// Checks an estimated cost, to be [settled](Self::settle) within ten minutes.
    ///
    /// ```no_run
    /// # use ration_client::{Client, Error, Hit};
    /// # async fn ask_the_model() -> u64 { 0 }
    /// # async fn run(client: Client) -> Result<(), Error> {
    /// let reservation = client.reserve(&Hit::new("llm", ("tokens", "acme")).cost(4000)).await?;
    /// if reservation.is_allowed() {
    ///     let tokens_used = ask_the_model().await;
    ///     client.settle(&reservation, tokens_used).await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn reserve(&self, hit: &Hit) -> Result<Reservation, Error> {
        self.send_reserve(hit, 0).await
    }

    /// [`reserve`](Self::reserve), with up to 24 hours to settle in.
    pub async fn reserve_for(&self, hit: &Hit, lifetime: Duration) -> Result<Reservation, Error> {
        let seconds = lifetime.as_millis().div_ceil(1000).max(1);
        self.send_reserve(hit, seconds.try_into().unwrap_or(u32::MAX)).await
    }

    async fn send_reserve(&self, hit: &Hit, ttl_seconds: u32) -> Result<Reservation, Error> {
        let v1::CheckRequest { domain, descriptors, cost } = hit.message()?.clone();
        let request = v1::ReserveRequest { domain, descriptors, cost, ttl_seconds };
        let (answer, token) = match self.call("/ration.v1.Limiter/Reserve", &request, Some(hit)).await {
            Ok(v1::ReserveResponse { decision, reservation }) => (Ok(decision.unwrap_or_default()), reservation),
            Err(error) => (Err(error), String::new()),
        };
        Ok(Reservation { decision: self.decide(answer)?, token })
    }

    /// Replaces the estimate in [`Hit::cost`] with the real cost; 0 cancels it. Takes a [`Reservation`] or its token.
    ///
    /// Only the first call counts, on whichever replica, so it is safe to repeat after an error.
    pub async fn settle(&self, reservation: impl AsRef<str>, cost: u64) -> Result<Settlement, Error> {
        let reservation = reservation.as_ref().to_owned();
        self.send_settle(v1::SettleRequest { reservation, cost: Some(cost), descriptor_costs: Vec::new() }).await
    }

    /// [`settle`](Self::settle), with the real cost of each descriptor in order.
    pub async fn settle_each(&self, reservation: impl AsRef<str>, costs: &[u64]) -> Result<Settlement, Error> {
        let reservation = reservation.as_ref().to_owned();
        self.send_settle(v1::SettleRequest { reservation, cost: None, descriptor_costs: costs.to_vec() }).await
    }

    async fn send_settle(&self, request: v1::SettleRequest) -> Result<Settlement, Error> {
        if request.reservation.is_empty() {
            return Ok(Settlement::NotReserved);
        }
        let answer: v1::SettleResponse = self.call("/ration.v1.Limiter/Settle", &request, None).await?;
        match answer.settlement() {
            v1::Settlement::Settled => Ok(Settlement::Settled),
            v1::Settlement::AlreadySettled => Ok(Settlement::AlreadySettled),
            v1::Settlement::Expired => Ok(Settlement::Expired),
            v1::Settlement::Unspecified => Err(Error::Failed("the answer has no settlement".into())),
        }
    }
}
