//! A decision as `ration.v1` tells it.

use ration_proto::v1::{self as wire, DescriptorStatus, Header, SoftLimit};

use crate::decision::{Decision, Request, Status, Verdict};
use crate::limiter::Micros;

pub fn write(request: &Request, decision: &Decision<'_>) -> wire::Decision {
    let (verdict, retry_after_ms) =
        if decision.allowed { (wire::Verdict::Allowed, 0) } else { denial(decision.retry_at(), decision) };
    let shown = decision.presentation(request);
    wire::Decision {
        verdict: verdict.into(),
        retry_after_ms,
        statuses: decision.statuses.iter().map(|status| write_status(status, decision)).collect(),
        degraded: decision.statuses.iter().any(|status| status.binding.as_ref().is_some_and(|limit| limit.degraded)),
        headers: shown.headers.into_iter().map(|(name, value)| Header { name, value }).collect(),
        body: shown.body.unwrap_or_default(),
        soft_limits_passed: decision.soft_limit_headers().map(|(header, value)| SoftLimit { header, value }).collect(),
    }
}

fn write_status(status: &Status<'_>, decision: &Decision<'_>) -> DescriptorStatus {
    let binding = status.binding.as_ref();
    let (verdict, retry_after_ms) = match status.verdict {
        Verdict::Within => (wire::Verdict::Allowed, 0),
        _ => denial(binding.and_then(|binding| binding.retry_at), decision),
    };
    DescriptorStatus {
        verdict: verdict.into(),
        limit: binding.map(|binding| binding.max),
        remaining: binding.map(|binding| binding.remaining),
        reset_after_ms: binding.map_or(0, |binding| millis_until(binding.reset_at, decision)),
        retry_after_ms,
        name: binding.map_or("", |binding| binding.label.name).to_owned(),
        window_seconds: binding.map_or(0, |binding| binding.label.unit.seconds() * binding.label.multiplier),
        locked_out: binding.is_some_and(|binding| binding.locked_out),
        shadow: status.verdict == Verdict::OverInShadow || (status.verdict == Verdict::Over && decision.shadowed),
    }
}

fn denial(retry_at: Option<Micros>, decision: &Decision<'_>) -> (wire::Verdict, u64) {
    retry_at.map_or((wire::Verdict::NeverFits, 0), |at| (wire::Verdict::Denied, millis_until(at, decision).max(1)))
}

fn millis_until(time: Micros, decision: &Decision<'_>) -> u64 {
    time.saturating_sub(decision.at).div_ceil(1000)
}
