//! Times and traces calls, from their headers to their answer.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use http::HeaderMap;
use tonic::Code;
use tracing::{Instrument, Span};

use super::timer::Timer;
use super::{Telemetry, clip};

/// A gRPC call on the fast path.
pub struct ObservedCall<'t> {
    timer: Option<&'t Timer>,
    started: Instant,
    /// Boxed, so that a call that is not traced stays small.
    span: Option<Box<Span>>,
}

impl ObservedCall<'_> {
    /// Runs `work` in the call's span.
    pub fn run<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> impl Future<Output = T> {
        std::future::poll_fn(move |cx| {
            let _entered = self.span.as_deref().map(Span::enter);
            work.as_mut().poll(cx)
        })
    }

    pub fn end(self, code: Code, now: Instant) {
        if let Some(timer) = self.timer {
            timer.record(now - self.started);
        }
        if let Some(span) = &self.span {
            span.record("rpc.grpc.status_code", code as i64);
            span.record("otel.status_code", (code != Code::Ok).then_some("error"));
        }
    }
}

impl Telemetry {
    #[inline]
    pub fn start_call(&self, method: &'static str, headers: &HeaderMap, started: Instant) -> ObservedCall<'_> {
        let span = self.traces.as_ref().and_then(|traces| traces.span(method, headers)).map(Box::new);
        ObservedCall { timer: self.counts.method(method), started, span }
    }

    /// Counts a gRPC call that tonic answers. The path is the caller's text, so only health checks are.
    pub fn count_other_call(&self, path: &str) {
        if path == "/grpc.health.v1.Health/Check" {
            self.counts.health_checks.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        }
    }

    /// Times and traces every route but the health check.
    pub fn observe_http(self: &Arc<Self>, routes: Router) -> Router {
        let telemetry = Arc::clone(self);
        routes.layer(from_fn(move |request: Request, next: Next| {
            let telemetry = Arc::clone(&telemetry);
            async move {
                if request.uri().path() == "/healthcheck" {
                    return next.run(request).await;
                }
                let started = Instant::now();
                let span = telemetry.traces.as_ref().and_then(|traces| traces.span("HTTP", request.headers()));
                let span = span.unwrap_or_else(Span::none);
                span.record("url.path", clip(request.uri().path()));
                let response = next.run(request).instrument(span.clone()).await;
                telemetry.counts.http.record(started.elapsed());
                span.record("http.response.status_code", i64::from(response.status().as_u16()));
                span.record("otel.status_code", response.status().is_server_error().then_some("error"));
                response
            }
        }))
    }
}
