//! Envoy's `ShouldRateLimit`, in the decider's terms and back.

mod metadata;

use std::time::Duration;

use ration_proto::rls::rate_limit_response::{Code, DescriptorStatus, RateLimit};
use ration_proto::rls::{HeaderValue, RateLimitDescriptor, RateLimitOverride, RateLimitRequest, RateLimitResponse};
use ration_proto::well_known;

use super::Api;
use crate::decision::{
    CallerLimit, Decision, Descriptor, Intent, Label, Request, RequestError, Snapshot, Status, Verdict,
};
use crate::wire::{read_entries, read_unit, write_unit};

/// The longest span that protobuf's `Duration` allows: 10,000 years.
const MAX_DURATION_SECONDS: u64 = 315_576_000_000;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The names of the limit, remaining and reset headers, if every answer is to carry them.
    pub headers: Option<[String; 3]>,
    /// Whether every answer describes its request in dynamic metadata.
    pub dynamic_metadata: bool,
}

impl Api {
    pub async fn should_rate_limit(
        &self,
        wire: RateLimitRequest,
        timeout: Option<Duration>,
    ) -> Result<RateLimitResponse, RequestError> {
        let described = self.envoy.dynamic_metadata.then(|| metadata::describe(&wire));
        let snapshot = self.decider.snapshot();
        let request = read_request(wire, &snapshot, timeout)?;
        let decision = self.decide(&snapshot, &request).await?;
        let mut response = write_response(&request, &decision);
        if let Some(names) = &self.envoy.headers {
            add_limit_headers(&mut response, names, &decision);
        }
        response.dynamic_metadata = described.map(|described| metadata::complete(described, &decision));
        Ok(response)
    }
}

fn read_request(
    wire: RateLimitRequest,
    snapshot: &Snapshot,
    timeout: Option<Duration>,
) -> Result<Request, RequestError> {
    let mut descriptors = Vec::with_capacity(wire.descriptors.len());
    for mut descriptor in wire.descriptors {
        // An unknown domain limits nothing, whatever the call brings.
        descriptor.limit.take_if(|_| snapshot.rules().is_none_or(|rules| rules.domain(&wire.domain).is_none()));
        descriptors.push(read_descriptor(descriptor, wire.hits_addend)?);
    }
    Ok(Request { domain: wire.domain, descriptors, timeout })
}

fn read_descriptor(wire: RateLimitDescriptor, request_hits: u32) -> Result<Descriptor, RequestError> {
    let weighted = wire.hits_addend.is_some() || request_hits > 1;
    Ok(Descriptor {
        entries: read_entries(wire.entries),
        cost: wire.hits_addend.map_or(request_hits.max(1).into(), |hits| hits.value),
        intent: if wire.is_negative_hits { Intent::Refund { charged_at: None } } else { Intent::Hit { weighted } },
        limit: wire.limit.map(read_limit).transpose()?,
    })
}

fn read_limit(wire: RateLimitOverride) -> Result<CallerLimit, RequestError> {
    Ok(CallerLimit {
        requests_per_unit: wire.requests_per_unit,
        unit: read_unit(wire.unit).ok_or(RequestError::UnknownUnit(wire.unit))?,
        multiplier: wire.unit_multiplier.map_or(1, |multiplier| multiplier.value),
    })
}

fn write_response(request: &Request, decision: &Decision<'_>) -> RateLimitResponse {
    let shown = decision.presentation(request);
    RateLimitResponse {
        overall_code: if decision.allowed { Code::Ok } else { Code::OverLimit }.into(),
        statuses: decision.statuses.iter().map(|status| write_status(status, decision)).collect(),
        response_headers_to_add: shown.headers.into_iter().map(|(name, value)| header(name, value)).collect(),
        request_headers_to_add: decision.soft_limit_headers().map(|(name, value)| header(name, value)).collect(),
        raw_body: shown.body.unwrap_or_default(),
        ..RateLimitResponse::default()
    }
}

fn header(key: String, value: String) -> HeaderValue {
    HeaderValue { key, value, raw_value: Vec::new() }
}

fn write_status(status: &Status<'_>, decision: &Decision<'_>) -> DescriptorStatus {
    DescriptorStatus {
        code: if status.verdict == Verdict::Over { Code::OverLimit } else { Code::Ok }.into(),
        current_limit: status.binding.as_ref().map(|binding| write_limit(&binding.label)),
        limit_remaining: match &status.binding {
            Some(binding) if status.verdict == Verdict::Within => binding.remaining,
            None if status.is_unlimited() => u32::MAX,
            _ => 0,
        },
        duration_until_reset: status.resets_at().map(|time| well_known::Duration {
            seconds: decision.seconds_until(time).min(MAX_DURATION_SECONDS) as i64,
            nanos: 0,
        }),
        quota: None,
    }
}

fn write_limit(label: &Label<'_>) -> RateLimit {
    RateLimit {
        requests_per_unit: label.requests_per_unit,
        unit: write_unit(label.unit).into(),
        name: label.name.to_owned(),
        unit_multiplier: (label.multiplier != 1).then_some(well_known::UInt32Value { value: label.multiplier }),
    }
}

/// Describes the last status that denied or, failing that, the first with the least remaining.
fn add_limit_headers(response: &mut RateLimitResponse, names: &[String; 3], decision: &Decision<'_>) {
    let limited = || response.statuses.iter().zip(&decision.statuses).filter(|(wire, _)| wire.current_limit.is_some());
    let denier = limited().rfind(|(_, status)| status.verdict == Verdict::Over && !status.in_quota_group);
    let tightest =
        || limited().filter(|(wire, _)| wire.limit_remaining < u32::MAX).min_by_key(|(wire, _)| wire.limit_remaining);
    let Some((wire, status)) = denier.or_else(tightest) else { return };
    let limit = status.binding.map_or(0, |binding| binding.max);
    let values =
        [limit.into(), wire.limit_remaining.into(), wire.duration_until_reset.map_or(0, |reset| reset.seconds)];
    for (name, value) in names.iter().zip(values) {
        // Envoy appends, so a header that the rules already give would arrive twice.
        if !response.response_headers_to_add.iter().any(|given| given.key.eq_ignore_ascii_case(name)) {
            response.response_headers_to_add.push(header(name.clone(), value.to_string()));
        }
    }
}
