//! Calls to Envoy's rate-limit API.

use std::net::SocketAddr;

use ration_proto::Entry;
use ration_proto::rls::rate_limit_response::Code;
use ration_proto::rls::rate_limit_service_client::RateLimitServiceClient;
use ration_proto::rls::{RateLimitDescriptor, RateLimitOverride, RateLimitRequest, RateLimitResponse, RateLimitUnit};
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use crate::{PATIENCE, block_on};

pub const SHOULD_RATE_LIMIT: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

/// Reads `key=value,key=value`.
pub fn descriptor(text: &str) -> RateLimitDescriptor {
    let entry = |pair: &str| pair.split_once('=').map(|(key, value)| Entry::new(key, value)).expect("key=value");
    RateLimitDescriptor { entries: text.split(',').map(entry).collect(), ..Default::default() }
}

/// A [`descriptor`] with a cost of its own. A cost of 0 reads without spending.
pub fn weighted(text: &str, cost: u64) -> RateLimitDescriptor {
    RateLimitDescriptor { hits_addend: Some(cost.into()), ..descriptor(text) }
}

/// A [`descriptor`] that brings its own limit.
pub fn overridden(text: &str, requests_per_unit: u32, unit: RateLimitUnit) -> RateLimitDescriptor {
    let limit = RateLimitOverride { requests_per_unit, unit: unit.into(), unit_multiplier: None };
    RateLimitDescriptor { limit: Some(limit), ..descriptor(text) }
}

/// A request for one hit on each [`descriptor`].
pub fn request(domain: &str, descriptors: &[&str]) -> RateLimitRequest {
    request_of(domain, descriptors.iter().copied().map(descriptor))
}

pub fn request_of(domain: &str, descriptors: impl IntoIterator<Item = RateLimitDescriptor>) -> RateLimitRequest {
    RateLimitRequest { domain: domain.into(), descriptors: descriptors.into_iter().collect(), hits_addend: 0 }
}

/// A plaintext connection for any generated client. It sends no `grpc-timeout`.
pub fn channel(address: SocketAddr) -> Channel {
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap().timeout(PATIENCE);
    block_on(endpoint.connect()).unwrap_or_else(|error| panic!("cannot connect to {address}: {error:?}"))
}

/// A blocking `ShouldRateLimit` client.
#[derive(Clone)]
pub struct Grpc(pub Channel);

impl Grpc {
    pub fn connect(address: SocketAddr) -> Self {
        Self(channel(address))
    }

    pub fn try_decide(&self, request: &RateLimitRequest) -> Result<RateLimitResponse, Status> {
        let mut client = RateLimitServiceClient::new(self.0.clone());
        block_on(client.should_rate_limit(request.clone())).map(tonic::Response::into_inner)
    }
}

/// Short ways to read an answer.
pub trait Verdict {
    fn allowed(&self) -> bool;
    /// Each descriptor's `limit_remaining`.
    fn remaining(&self) -> Vec<u32>;
    /// A header for the end client, in any letter case.
    fn header(&self, name: &str) -> Option<&str>;
}

impl Verdict for RateLimitResponse {
    fn allowed(&self) -> bool {
        assert_ne!(self.overall_code(), Code::Unknown);
        self.overall_code() == Code::Ok
    }

    fn remaining(&self) -> Vec<u32> {
        self.statuses.iter().map(|status| status.limit_remaining).collect()
    }

    fn header(&self, name: &str) -> Option<&str> {
        let header = self.response_headers_to_add.iter().find(|header| header.key.eq_ignore_ascii_case(name))?;
        Some(&header.value)
    }
}

/// An encoded message behind gRPC's prefix: a compression flag and a length.
pub fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}
