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
