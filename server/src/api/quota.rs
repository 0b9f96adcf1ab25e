//! Envoy's quota service. Each proxy decides requests by itself, with a token bucket for each class of
//! them, and reports every few seconds; the answer to a report is the proxy's share of the limit.
//!
//! A [`session`] holds one proxy's buckets. [`matching`] finds the rule for each [`bucket`], a [`gauge`]
//! adds up the fleet's demand for it, and [`grant`] turns a share into a token bucket.

mod bucket;
mod gauge;
mod grant;
mod matching;
mod session;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use ration_proto::envoy::rlqs::rate_limit_quota_service_server::{RateLimitQuotaService, RateLimitQuotaServiceServer};
use ration_proto::envoy::rlqs::{RateLimitQuotaResponse, RateLimitQuotaUsageReports};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use tracing::warn;

use self::session::Session;
use super::grpc::{MAX_MESSAGE_BYTES, READ_TIMEOUT};
use crate::decision::{Decider, RequestError};

/// How often Envoy reports, whatever its config says.
const REPORT_PERIOD: Duration = Duration::from_secs(5);
/// How long an assignment, and a proxy's part in the fleet's demand, outlast the report behind them.
const LIFETIME: Duration = Duration::from_secs(20);

const MAX_STREAMS: usize = 1024;
/// Over all streams. Further buckets are still limited, but nothing is remembered of them.
const MAX_BUCKETS: usize = 100_000;
/// This many buckets share a visit to the store, and a response.
const BUCKETS_AT_ONCE: usize = 128;

type Responses = mpsc::Sender<Result<RateLimitQuotaResponse, Status>>;

pub struct Quota {
    decider: Arc<Decider>,
    streams: Arc<Semaphore>,
    buckets: Arc<Semaphore>,
}

pub fn service(decider: &Arc<Decider>) -> RateLimitQuotaServiceServer<Quota> {
    let [streams, buckets] = [MAX_STREAMS, MAX_BUCKETS].map(|most| Arc::new(Semaphore::new(most)));
    let quota = Quota { decider: Arc::clone(decider), streams, buckets };
    RateLimitQuotaServiceServer::new(quota).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

#[tonic::async_trait]
impl RateLimitQuotaService for Quota {
    type StreamRateLimitQuotasStream = ReceiverStream<Result<RateLimitQuotaResponse, Status>>;

    async fn stream_rate_limit_quotas(
        &self,
        request: Request<Streaming<RateLimitQuotaUsageReports>>,
    ) -> Result<Response<Self::StreamRateLimitQuotasStream>, Status> {
        let place = Arc::clone(&self.streams).try_acquire_owned();
        let place = place.map_err(|_| Status::resource_exhausted(format!("{MAX_STREAMS} quota streams are open")))?;
        let (decider, room) = (Arc::clone(&self.decider), Arc::clone(&self.buckets));
        let (responses, queue) = mpsc::channel(1);
        tokio::spawn(async move {
            if let Err(status) = converse(&decider, room, request.into_inner(), &responses).await {
                if status.code() == tonic::Code::OutOfRange {
                    warn!("a quota report is over {} MiB; give the proxy fewer buckets", MAX_MESSAGE_BYTES >> 20);
                }
                let _ = responses.send(Err(status)).await;
            }
            drop(place);
        });
        Ok(Response::new(ReceiverStream::new(queue)))
    }
}

async fn converse(
    decider: &Decider,
    room: Arc<Semaphore>,
    mut reports: Streaming<RateLimitQuotaUsageReports>,
    responses: &Responses,
) -> Result<(), Status> {
    // Envoy opens its stream before it has anything to report.
    let first = tokio::select! {
        first = reports.message() => first?,
        () = responses.closed() => None,
    };
    let Some(mut report) = first else { return Ok(()) };
    if report.domain.is_empty() {
        return Err(Status::invalid_argument(RequestError::NoDomain.to_string()));
    }
    let mut session = Session::new(decider, std::mem::take(&mut report.domain), room);
    let ended = loop {
        answer(&mut session, report, responses).await;
        report = match timeout(REPORT_PERIOD, reports.message()).await {
            _ if responses.is_closed() => break Ok(()),
            Ok(Ok(Some(next))) => next,
            Ok(ended) => break ended.map(drop),
            // A proxy with no buckets is silent, and still one of the fleet.
            Err(_) => RateLimitQuotaUsageReports::default(),
        };
    };
    session.close().await;
    ended
}

/// Counts all of a report, even if the proxy no longer listens.
async fn answer(session: &mut Session<'_>, report: RateLimitQuotaUsageReports, responses: &Responses) {
    session.upkeep().await;
    let mut is_heard = true;
    for usages in report.bucket_quota_usages.chunks(BUCKETS_AT_ONCE) {
        let bucket_action = session.answer(usages).await;
        if is_heard && !bucket_action.is_empty() {
            let response = Ok(RateLimitQuotaResponse { bucket_action });
            is_heard = responses.send_timeout(response, READ_TIMEOUT).await.is_ok();
        }
        tokio::task::yield_now().await;
    }
}
