//! Many independent checks in one call.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use ration_proto::v1::{CheckManyRequest, CheckManyResponse, CheckRequest, CheckResult, check_result};

use super::{ApiError, answer, read_descriptors};
use crate::api::Api;
use crate::decision::{Intent, Request, RequestError, Snapshot};

pub const MAX_CHECKS: usize = 1000;
/// Keeps the answer under the 4 MiB that gRPC clients accept by default.
pub const MAX_BATCH_DESCRIPTORS: usize = 10_000;
/// Each check that names no domain gets a copy of the batch's.
pub const MAX_BATCH_DOMAIN_BYTES: usize = 4096;

impl Api {
    /// Starts the checks in order. Those that need the store wait together, and so share a round trip.
    pub async fn check_many(
        &self,
        CheckManyRequest { domain, checks }: CheckManyRequest,
        timeout: Option<Duration>,
    ) -> Result<CheckManyResponse, ApiError> {
        let descriptors = checks.iter().map(|check| check.descriptors.len()).sum();
        if checks.len() > MAX_CHECKS {
            return Err(ApiError::TooManyChecks(checks.len()));
        } else if descriptors > MAX_BATCH_DESCRIPTORS {
            return Err(ApiError::TooManyBatchDescriptors(descriptors));
        } else if domain.len() > MAX_BATCH_DOMAIN_BYTES {
            return Err(ApiError::BatchDomainTooLong(domain.len()));
        }
        let snapshot = self.decider.snapshot();
        snapshot.rules().ok_or(RequestError::NoRules)?;

        let blank = || Request { domain: String::new(), descriptors: Vec::new(), timeout };
        let start = |check, request| self.check_one(&snapshot, &domain, check, request);
        let mut results = Vec::with_capacity(checks.len());
        let (mut places, mut waiting) = (Vec::new(), Vec::new());
        // A check that finishes at once leaves its box and its request's buffers to the next.
        let mut spare = None;
        for check in checks {
            let mut call = match spare.take() {
                None => Box::pin(start(check, blank())),
                Some((call, request)) => refill(call, start(check, request)),
            };
            if let Some((result, request)) = call.as_mut().now_or_never() {
                results.push(result);
                spare = Some((call, request));
            } else {
                places.push(results.len());
                waiting.push(call);
                results.push(CheckResult::default());
            }
        }
        for (place, (result, _)) in places.into_iter().zip(join_all(waiting).await) {
            results[place] = result;
        }
        Ok(CheckManyResponse { results })
    }

    async fn check_one(
        &self,
        snapshot: &Snapshot,
        default_domain: &str,
        check: CheckRequest,
        mut request: Request,
    ) -> (CheckResult, Request) {
        request.domain.clear();
        request.domain.push_str(if check.domain.is_empty() { default_domain } else { &check.domain });
        request.descriptors.clear();
        request.descriptors.extend(read_descriptors(check.descriptors, check.cost, Intent::Check));
        let result = match self.decide(snapshot, &request).await {
            Ok(decision) => check_result::Result::Decision(answer::write(&request, &decision)),
            Err(error) => check_result::Result::Error(error.to_string()),
        };
        (CheckResult { result: Some(result) }, request)
    }
}

fn refill<F>(mut slot: std::pin::Pin<Box<F>>, future: F) -> std::pin::Pin<Box<F>> {
    slot.set(future);
    slot
}
