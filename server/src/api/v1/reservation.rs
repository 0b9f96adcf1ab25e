//! Reserving an estimated cost, and settling it once with the real one.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use ration_proto::v1::{CheckRequest, ReserveRequest, ReserveResponse, SettleRequest, SettleResponse, Settlement};
use ring::rand::{SystemRandom, generate};
use tokio::time::Instant;
use tracing::Instrument;

use super::token::{Terms, Token};
use super::{ApiError, answer, read_request};
use crate::api::Api;
use crate::decision::{Claim, Intent, Receipt, Request};
use crate::limiter::{Micros, SECOND};

const DEFAULT_TTL_SECONDS: u32 = 600;
pub const MAX_TTL_SECONDS: u32 = 86_400;
/// The token holds the request, and must itself fit in a message.
pub const MAX_RESERVED_BYTES: usize = 64 << 10;
/// A claim outlives its reservation by this many seconds, for replicas whose clocks disagree.
const CLAIM_GRACE: NonZeroU32 = NonZeroU32::new(30).unwrap();

impl Api {
    pub async fn reserve(
        &self,
        mut wire: ReserveRequest,
        timeout: Option<Duration>,
    ) -> Result<ReserveResponse, ApiError> {
        if wire.encoded_len() > MAX_RESERVED_BYTES {
            return Err(ApiError::ReservationTooLarge(wire.encoded_len()));
        }
        wire.ttl_seconds = match wire.ttl_seconds {
            0 => DEFAULT_TTL_SECONDS,
            ttl @ ..=MAX_TTL_SECONDS => ttl,
            ttl => return Err(ApiError::TtlTooLong(ttl)),
        };
        let id = u128::from_le_bytes(generate(&SystemRandom::new()).map_err(|_| ApiError::NoRandomness)?.expose());
        let (request, snapshot, mut receipt) = (estimate(wire.clone(), timeout), self.decider.snapshot(), Vec::new());
        let decision = self.decide_with(&snapshot, &request, Receipt::Write(&mut receipt)).await?;
        let token = Token { id, terms: Terms { request: wire, charged_at: decision.at, receipt } };
        Ok(ReserveResponse {
            decision: Some(answer::write(&request, &decision)),
            reservation: if decision.allowed { token.write() } else { String::new() },
        })
    }

    /// Runs in a task of its own, so that a caller who hangs up cannot leave a claim won and unused.
    pub async fn settle(
        self: Arc<Self>,
        wire: SettleRequest,
        timeout: Option<Duration>,
    ) -> Result<SettleResponse, ApiError> {
        let task = tokio::spawn(async move { self.settle_once(wire, timeout).await }.in_current_span());
        Ok(SettleResponse { settlement: task.await.map_err(|_| ApiError::Stopping)??.into() })
    }

    async fn settle_once(&self, wire: SettleRequest, timeout: Option<Duration>) -> Result<Settlement, ApiError> {
        let started = Instant::now();
        let Token { id, terms: Terms { request: reserved, charged_at, receipt } } = Token::read(&wire.reservation)?;
        let (ttl, real_costs) = (reserved.ttl_seconds.min(MAX_TTL_SECONDS), real_costs(wire, &reserved)?);
        if self.decider.clock.now() >= charged_at.saturating_add(Micros::from(ttl) * SECOND) {
            return Ok(Settlement::Expired);
        }
        // Unchanged descriptors stay in the request, since their rules may replace the others' limits.
        let mut request = estimate(reserved, timeout);
        for (descriptor, real) in request.descriptors.iter_mut().zip(real_costs) {
            let (real, refund) = (real.unwrap_or(descriptor.cost), Intent::Refund { charged_at: Some(charged_at) });
            descriptor.intent = if real > descriptor.cost { Intent::Report } else { refund };
            descriptor.cost = descriptor.cost.abs_diff(real);
        }
        let snapshot = self.decider.snapshot();
        match self.decider.claim(&snapshot, &request, id, CLAIM_GRACE.saturating_add(ttl)).await? {
            Claim::Won => {}
            Claim::Lost => return Ok(Settlement::AlreadySettled),
            Claim::Contested => return Err(ApiError::BeingSettled),
            Claim::Unknown => return Err(ApiError::StoreUnavailable),
        }
        // Should the store fail now, the correction is kept here and delivered when it returns.
        request.timeout = timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
        self.decide_with(&snapshot, &request, Receipt::Settle(&receipt)).await?;
        Ok(Settlement::Settled)
    }
}

fn estimate(ReserveRequest { domain, descriptors, cost, .. }: ReserveRequest, timeout: Option<Duration>) -> Request {
    read_request(CheckRequest { domain, descriptors, cost }, Intent::Check, timeout)
}

/// For each reserved descriptor, its real cost, or None if the estimate stands.
fn real_costs(wire: SettleRequest, reserved: &ReserveRequest) -> Result<Vec<Option<u64>>, ApiError> {
    let shares_cost = || reserved.descriptors.iter().map(|descriptor| descriptor.cost.is_none());
    match (wire.cost, wire.descriptor_costs.len(), reserved.descriptors.len()) {
        (None, 0, _) | (Some(_), 1.., _) => Err(ApiError::CostOrCosts),
        (Some(_), ..) if !shares_cost().any(|shares| shares) => Err(ApiError::NoSharedCost),
        (Some(cost), ..) => Ok(shares_cost().map(|shares| shares.then_some(cost)).collect()),
        (None, given, reserved) if given != reserved => Err(ApiError::CostCount { given, reserved }),
        (None, ..) => Ok(wire.descriptor_costs.into_iter().map(Some).collect()),
    }
}
