//! Times and traces calls, from their headers to their answer.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use http::{HeaderMap, Request};
use hyper::body::Incoming;
use tonic::Code;
use tower::{ServiceExt, service_fn};
use tracing::{Instrument, Span};

use super::timer::Timer;
use super::{Telemetry, clip};
use crate::listener::HttpService;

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
    pub fn observe_http(self: &Arc<Self>, routes: Router) -> impl HttpService + use<> {
        let telemetry = Arc::clone(self);
        service_fn(move |request: Request<Incoming>| {
            let started = (request.uri().path() != "/healthcheck").then(Instant::now);
            let span = started.and(telemetry.traces.as_ref()).and_then(|traces| traces.span("HTTP", request.headers()));
            let span = span.unwrap_or_else(Span::none);
            span.record("url.path", clip(request.uri().path()));
            let (telemetry, answer) = (Arc::clone(&telemetry), routes.clone().oneshot(request));
            async move {
                let Ok(response) = answer.instrument(span.clone()).await;
                started.inspect(|started| telemetry.counts.http.record(started.elapsed()));
                span.record("http.response.status_code", i64::from(response.status().as_u16()));
                span.record("otel.status_code", response.status().is_server_error().then_some("error"));
                Ok(response)
            }
        })
    }
}
