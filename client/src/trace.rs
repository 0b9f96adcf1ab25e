//! The headers that tie a call to its caller's trace.

use http::{HeaderMap, HeaderName, HeaderValue};

pub(crate) type Headers = Vec<(HeaderName, HeaderValue)>;

static W3C: [HeaderName; 2] = [HeaderName::from_static("traceparent"), HeaderName::from_static("tracestate")];

/// End clients write these headers, and must not be able to fail a check with an enormous one.
const MAX_VALUE_BYTES: usize = 1024;

fn is_harmless(value: &HeaderValue) -> bool {
    value.len() <= MAX_VALUE_BYTES && value.to_str().is_ok()
}

pub(crate) fn forwarded(from: &HeaderMap) -> Headers {
    let copy = |name: &HeaderName| Some((name.clone(), from.get(name).filter(|value| is_harmless(value))?.clone()));
    W3C.iter().filter_map(copy).collect()
}

/// Writes the current span or, failing that, what was `forwarded`.
pub(crate) fn write(forwarded: &[(HeaderName, HeaderValue)], headers: &mut HeaderMap) {
    #[cfg(feature = "opentelemetry")]
    if let current @ [_, ..] = &span::current()[..] {
        return headers.extend(current.iter().cloned());
    }
    headers.extend(forwarded.iter().cloned());
}

#[cfg(feature = "opentelemetry")]
mod span {
    use opentelemetry::propagation::Injector;
    use opentelemetry::trace::TraceContextExt;
    use opentelemetry::{Context, global};

    use super::{HeaderValue, Headers, is_harmless};

    /// In the format of the application's propagator.
    pub(super) fn current() -> Headers {
        let mut carrier = Carrier(Headers::new());
        if let Some(context) = Context::map_current(|context| context.has_active_span().then(|| context.clone())) {
            global::get_text_map_propagator(|propagator| propagator.inject_context(&context, &mut carrier));
        }
        carrier.0
    }

    struct Carrier(Headers);

    impl Injector for Carrier {
        fn set(&mut self, key: &str, value: String) {
            let value = HeaderValue::try_from(value).ok().filter(|value| !value.is_empty() && is_harmless(value));
            self.0.extend(key.try_into().ok().zip(value));
        }
    }
}

#[cfg(all(test, feature = "opentelemetry"))]
mod tests {
    use opentelemetry::trace::{TraceContextExt, TracerProvider};
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use opentelemetry_sdk::trace::SdkTracerProvider;
    use tracing_opentelemetry::OpenTelemetrySpanExt;
    use tracing_subscriber::layer::SubscriberExt;

    use super::*;

    #[test]
    fn the_current_tracing_span_takes_the_place_of_forwarded_headers() {
        opentelemetry::global::set_text_map_propagator(TraceContextPropagator::new());
        let layer = tracing_opentelemetry::layer().with_tracer(SdkTracerProvider::builder().build().tracer("test"));
        let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
        let written = || {
            let mut headers = HeaderMap::new();
            write(&[(W3C[0].clone(), HeaderValue::from_static("forwarded"))], &mut headers);
            headers.values().map(|value| value.to_str().unwrap().to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(written(), ["forwarded"]);

        let span = tracing::info_span!("request");
        let ids = span.context().span().span_context().clone();
        assert_eq!(span.in_scope(written), [format!("00-{}-{}-01", ids.trace_id(), ids.span_id())]);
    }
}
