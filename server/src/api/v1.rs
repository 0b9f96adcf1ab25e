//! Ration's own API, `ration.v1`, in the decider's terms.

mod answer;
mod batch;
mod error;
mod json;
mod reservation;
mod token;

use std::time::Duration;

use ration_proto::v1::{self as wire, CheckRequest, RefundRequest};

pub use batch::MAX_CHECKS;
pub use error::ApiError;
pub use json::routes;

use super::Api;
use crate::decision::{Descriptor, Intent, Request};
use crate::limiter::MAX_COUNT;
use crate::wire::read_entries;

type Answer = Result<wire::Decision, ApiError>;

impl Api {
    pub fn check(&self, wire: CheckRequest, timeout: Option<Duration>) -> impl Future<Output = Answer> {
        self.answer(read_request(wire, Intent::Check, timeout))
    }

    pub fn peek(&self, wire: CheckRequest, timeout: Option<Duration>) -> impl Future<Output = Answer> {
        self.answer(read_request(wire, Intent::Peek, timeout))
    }

    pub fn report(&self, wire: CheckRequest, timeout: Option<Duration>) -> impl Future<Output = Answer> {
        self.answer(read_request(wire, Intent::Report, timeout))
    }

    pub async fn refund(&self, wire: RefundRequest, timeout: Option<Duration>) -> Answer {
        let RefundRequest { domain, descriptors, cost, all } = wire;
        if all && (cost.is_some() || descriptors.iter().any(|descriptor| descriptor.cost.is_some())) {
            return Err(ApiError::CostBesideAll);
        }
        let wire = CheckRequest { domain, descriptors, cost: if all { Some(MAX_COUNT) } else { cost } };
        self.answer(read_request(wire, Intent::Refund { charged_at: None }, timeout)).await
    }

    async fn answer(&self, request: Request) -> Answer {
        let snapshot = self.decider.snapshot();
        let decision = self.decide(&snapshot, &request).await?;
        Ok(answer::write(&request, &decision))
    }
}

pub fn read_request(wire: CheckRequest, intent: Intent, timeout: Option<Duration>) -> Request {
    let mut descriptors = Vec::with_capacity(wire.descriptors.len());
    descriptors.extend(read_descriptors(wire.descriptors, wire.cost, intent));
    Request { domain: wire.domain, descriptors, timeout }
}

fn read_descriptors(
    wire: Vec<wire::Descriptor>,
    shared_cost: Option<u64>,
    intent: Intent,
) -> impl Iterator<Item = Descriptor> {
    wire.into_iter().map(move |wire| Descriptor {
        entries: read_entries(wire.entries),
        cost: wire.cost.or(shared_cost).unwrap_or(1),
        intent,
        limit: None,
    })
}
