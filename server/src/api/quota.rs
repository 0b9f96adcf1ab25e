//! Envoy's quota service. Each proxy decides requests by itself, with a token bucket for each class of
//! them, and reports every few seconds; the answer to a report is the proxy's share of the limit.
//!
//! A [`session`] holds the buckets in one proxy's [`reports`]. [`matching`] finds the rule for each [`bucket`],
//! a [`gauge`] adds up the fleet's demand for it, and [`grant`] turns a share into a token bucket.

mod bucket;
mod gauge;
mod grant;
mod matching;
mod reports;
mod session;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http_body::Frame;
use http_body_util::StreamBody;
use ration_proto::envoy::rlqs::{RateLimitQuotaResponse, rate_limit_quota_service_server};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use tonic::body::Body;

use self::reports::{Report, Reports};
use self::session::Session;
use super::grpc::{READ_TIMEOUT, framing};
use crate::decision::Decider;

pub const PATH: &str = "/envoy.service.rate_limit_quota.v3.RateLimitQuotaService/StreamRateLimitQuotas";

/// How often Envoy reports, whatever its config says.
const REPORT_PERIOD: Duration = Duration::from_secs(5);
/// How long an assignment, and a proxy's part in the fleet's demand, outlast the report behind them.
const LIFETIME: Duration = Duration::from_secs(20);

const MAX_STREAMS: usize = 1024;
/// Over all streams. Further buckets are still limited, but nothing is remembered of them.
const MAX_BUCKETS: usize = 100_000;
/// This many buckets share a visit to the store, and a response.
const BUCKETS_AT_ONCE: usize = 128;

type Responses = mpsc::Sender<Frame<Bytes>>;

#[derive(Clone)]
pub struct Quota {
    decider: Arc<Decider>,
    streams: Arc<Semaphore>,
    buckets: Arc<Semaphore>,
}

pub fn service(decider: &Arc<Decider>) -> Quota {
    let [streams, buckets] = [MAX_STREAMS, MAX_BUCKETS].map(|most| Arc::new(Semaphore::new(most)));
    Quota { decider: Arc::clone(decider), streams, buckets }
}

impl tonic::server::NamedService for Quota {
    const NAME: &'static str = rate_limit_quota_service_server::SERVICE_NAME;
}

impl tower::Service<http::Request<Body>> for Quota {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        ready(Ok(self.open(request).unwrap_or_else(Status::into_http)))
    }
}

impl Quota {
    fn open(&self, request: http::Request<Body>) -> Result<http::Response<Body>, Status> {
        if request.uri().path() != PATH {
            return Err(Status::unimplemented("the quota service has only StreamRateLimitQuotas"));
        }
        let place = Arc::clone(&self.streams).try_acquire_owned();
        let place = place.map_err(|_| Status::resource_exhausted(format!("{MAX_STREAMS} quota streams are open")))?;
        let (decider, room) = (Arc::clone(&self.decider), Arc::clone(&self.buckets));
        let (responses, queue) = mpsc::channel(1);
        tokio::spawn(async move {
            let ended = converse(&decider, room, Reports::new(request.into_body()), &responses).await;
            let mut trailers = http::HeaderMap::new();
            if ended.err().unwrap_or_else(|| Status::ok("")).add_header(&mut trailers).is_ok() {
                let _ = responses.send(Frame::trailers(trailers)).await;
            }
            drop(place);
        });
        let frames = ReceiverStream::new(queue).map(Ok::<_, Infallible>);
        let mut response = http::Response::new(Body::new(StreamBody::new(frames)));
        response.headers_mut().insert(http::header::CONTENT_TYPE, tonic::metadata::GRPC_CONTENT_TYPE);
        Ok(response)
    }
}

async fn converse(
    decider: &Decider,
    room: Arc<Semaphore>,
    mut reports: Reports,
    responses: &Responses,
) -> Result<(), Status> {
    // Envoy opens its stream before it has anything to report.
    let first = tokio::select! {
        first = reports.next() => first?,
        () = responses.closed() => None,
    };
    let Some(mut report) = first else { return Ok(()) };
    let mut session = Session::new(decider, report.domain()?, room);
    let ended = loop {
        if let Err(status) = answer(&mut session, report, responses).await {
            break Err(status);
        }
        report = match timeout(REPORT_PERIOD, reports.next()).await {
            _ if responses.is_closed() => break Ok(()),
            Ok(Ok(Some(next))) => next,
            Ok(ended) => break ended.map(drop),
            // A proxy with no buckets is silent, and still one of the fleet.
            Err(_) => Report::default(),
        };
    };
    session.close().await;
    ended
}

/// Counts all of a report, even if the proxy no longer listens.
async fn answer(session: &mut Session<'_>, report: Report, responses: &Responses) -> Result<(), Status> {
    session.upkeep().await;
    let (mut usages, mut is_heard) = (report.usages(), true);
    loop {
        let some = usages.by_ref().take(BUCKETS_AT_ONCE).collect::<Result<Vec<_>, _>>()?;
        if some.is_empty() {
            return Ok(());
        }
        let bucket_action = session.answer(&some).await;
        if is_heard && !bucket_action.is_empty() {
            let response = Frame::data(framing::encode(&RateLimitQuotaResponse { bucket_action }));
            is_heard = responses.send_timeout(response, READ_TIMEOUT).await.is_ok();
        }
        tokio::task::yield_now().await;
    }
}
