//! A check in the terms of Envoy's API, and its answer in ours.

use bytes::Bytes;
use ration_proto::rls::rate_limit_response::rate_limit::Unit;
use ration_proto::rls::rate_limit_response::{Code, DescriptorStatus, RateLimit};
use ration_proto::rls::{HeaderValue, RateLimitDescriptor, RateLimitRequest, RateLimitResponse};
use ration_proto::{Entry, v1};

use crate::decision::UNKNOWN_RETRY_MS;

pub(crate) const SHOULD_RATE_LIMIT: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

pub(crate) fn request(check: &v1::CheckRequest) -> RateLimitRequest {
    // Every implementation reads the request's weight, but it cannot be 0 or pass 32 bits.
    let weight = check.cost.and_then(|cost| u32::try_from(cost).ok()).filter(|&cost| cost > 0);
    let descriptor = |descriptor: &v1::Descriptor| RateLimitDescriptor {
        entries: descriptor.entries.iter().map(as_text).collect(),
        hits_addend: descriptor.cost.or(check.cost.filter(|_| weight.is_none())).map(Into::into),
        ..RateLimitDescriptor::default()
    };
    RateLimitRequest {
        domain: check.domain.clone(),
        descriptors: check.descriptors.iter().map(descriptor).collect(),
        hits_addend: weight.unwrap_or(0),
    }
}

/// Other servers fail a call that is not UTF-8, which would let one odd byte in a header pass for an outage.
fn as_text(entry: &Entry) -> Entry {
    let text = |bytes: &Bytes| match str::from_utf8(bytes) {
        Ok(_) => bytes.clone(),
        Err(_) => bytes.escape_ascii().collect(),
    };
    Entry { key: text(&entry.key), value: text(&entry.value) }
}

pub(crate) fn decision(response: RateLimitResponse) -> v1::Decision {
    let verdict = verdict(response.overall_code());
    let statuses: Vec<_> = response.statuses.into_iter().map(status).collect();
    let longest_wait = statuses.iter().map(|status| status.retry_after_ms).max().filter(|&wait| wait > 0);
    let headers = response.response_headers_to_add.into_iter().map(pair);
    let soft_limits = response.request_headers_to_add.into_iter().map(pair);
    v1::Decision {
        verdict: verdict.into(),
        retry_after_ms: if verdict == v1::Verdict::Denied { longest_wait.unwrap_or(UNKNOWN_RETRY_MS) } else { 0 },
        statuses,
        degraded: false,
        headers: headers.map(|(name, value)| v1::Header { name, value }).collect(),
        body: response.raw_body,
        soft_limits_passed: soft_limits.map(|(header, value)| v1::SoftLimit { header, value }).collect(),
    }
}

fn verdict(code: Code) -> v1::Verdict {
    match code {
        Code::Ok => v1::Verdict::Allowed,
        Code::OverLimit => v1::Verdict::Denied,
        Code::Unknown => v1::Verdict::Unspecified,
    }
}

fn status(wire: DescriptorStatus) -> v1::DescriptorStatus {
    let reset = wire.duration_until_reset.unwrap_or_default();
    let [seconds, nanos] = [reset.seconds, reset.nanos.into()].map(|part| u64::try_from(part).unwrap_or(0));
    let reset_after_ms = seconds.saturating_mul(1000).saturating_add(nanos.div_ceil(1_000_000));
    let limit = wire.current_limit.as_ref();
    v1::DescriptorStatus {
        verdict: verdict(wire.code()).into(),
        limit: limit.map(|limit| limit.requests_per_unit),
        remaining: limit.map(|_| wire.limit_remaining),
        reset_after_ms,
        retry_after_ms: if wire.code() == Code::OverLimit { reset_after_ms } else { 0 },
        window_seconds: limit.map_or(0, window_seconds),
        name: wire.current_limit.map(|limit| limit.name).unwrap_or_default(),
        ..v1::DescriptorStatus::default()
    }
}

fn window_seconds(limit: &RateLimit) -> u32 {
    const DAY: u32 = 86_400;
    let unit = match limit.unit() {
        Unit::Unknown => 0,
        Unit::Second => 1,
        Unit::Minute => 60,
        Unit::Hour => 3600,
        Unit::Day => DAY,
        Unit::Week => 7 * DAY,
        Unit::Month => 30 * DAY,
        Unit::Year => 365 * DAY,
    };
    unit.saturating_mul(limit.unit_multiplier.map_or(1, |multiplier| multiplier.value))
}

fn pair(HeaderValue { key, value, raw_value }: HeaderValue) -> (String, String) {
    (key, if raw_value.is_empty() { value } else { String::from_utf8_lossy(&raw_value).into_owned() })
}
