//! Finds the caller's span in a call's headers.

use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt, TraceState};
use opentelemetry::{Context, SpanId, TraceFlags, TraceId};
use opentelemetry_http::HeaderExtractor;
use opentelemetry_sdk::propagation::TraceContextPropagator;

/// The span, from W3C's headers or else B3's, and whether the caller sampled it, if it has said.
pub fn read(headers: &HeaderMap) -> (Option<SpanContext>, Option<bool>) {
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &HeaderExtractor(headers));
    let span = context.span();
    match span.span_context() {
        parent if parent.is_valid() => (Some(parent.clone()), Some(parent.is_sampled())),
        _ => b3(headers),
    }
}

/// OpenTelemetry's own reader of B3 is deprecated.
fn b3(headers: &HeaderMap) -> (Option<SpanContext>, Option<bool>) {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let [trace, span, state] = match header("b3") {
        Some(state) if !state.contains('-') => [None, None, Some(state)],
        Some(single) => {
            let mut parts = single.split('-');
            [(); 3].map(|()| parts.next())
        }
        None => {
            let state = header("x-b3-flags").filter(|flags| *flags == "1").or_else(|| header("x-b3-sampled"));
            [header("x-b3-traceid"), header("x-b3-spanid"), state]
        }
    };
    let choice = match state {
        Some("1" | "d" | "true") => Some(true),
        Some("0" | "false") => Some(false),
        _ => None,
    };
    let ids = trace.and_then(|id| TraceId::from_hex(id).ok()).zip(span.and_then(|id| SpanId::from_hex(id).ok()));
    let flags = TraceFlags::default().with_sampled(choice == Some(true));
    let parent = ids.map(|(trace, span)| SpanContext::new(trace, span, flags, true, TraceState::NONE));
    (parent.filter(SpanContext::is_valid), choice)
}
