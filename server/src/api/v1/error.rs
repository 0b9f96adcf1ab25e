use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tonic::{Code, Status};

use super::batch::{MAX_BATCH_DESCRIPTORS, MAX_BATCH_DOMAIN_BYTES, MAX_CHECKS};
use super::reservation::{MAX_RESERVED_BYTES, MAX_TTL_SECONDS};
use crate::decision::RequestError;

/// Why a call was not answered. It has changed no count.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("the batch has {0} checks; the most is {MAX_CHECKS}")]
    TooManyChecks(usize),
    #[error("the batch has {0} descriptors in all; the most is {MAX_BATCH_DESCRIPTORS}")]
    TooManyBatchDescriptors(usize),
    #[error("the batch's domain has {0} bytes; the most is {MAX_BATCH_DOMAIN_BYTES}")]
    BatchDomainTooLong(usize),
    #[error("the refund has both `all` and a cost; give one")]
    CostBesideAll,
    #[error("ttl_seconds is {0}; the most is {MAX_TTL_SECONDS}")]
    TtlTooLong(u32),
    #[error("the request to reserve has {0} bytes; the most is {MAX_RESERVED_BYTES}")]
    ReservationTooLarge(usize),
    #[error("the reservation is empty; a denied request has none to settle")]
    NoReservation,
    #[error("the reservation is cut short, altered or of another version; send it exactly as Reserve gave it")]
    MalformedReservation,
    #[error("give either `cost` or `descriptor_costs`")]
    CostOrCosts,
    #[error("every reserved descriptor has a cost of its own, so `cost` would change nothing; give `descriptor_costs`")]
    NoSharedCost,
    #[error("descriptor_costs needs one cost for each reserved descriptor: {reserved}, not {given}")]
    CostCount { given: usize, reserved: usize },
    #[error("the store did not answer, or has no room, so nothing was settled; try again")]
    StoreUnavailable,
    #[error("another call is settling this reservation; try again to learn whether it did")]
    BeingSettled,
    #[error("the system gave no random bytes to name the reservation; try again")]
    NoRandomness,
    #[error("the server is stopping; try again")]
    Stopping,
}

impl ApiError {
    /// Whether the same call may succeed later.
    fn is_passing(&self) -> bool {
        use ApiError::*;
        matches!(self, Request(RequestError::NoRules) | StoreUnavailable | BeingSettled | NoRandomness | Stopping)
    }
}

impl From<ApiError> for Status {
    fn from(error: ApiError) -> Self {
        Self::new(if error.is_passing() { Code::Unavailable } else { Code::InvalidArgument }, error.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = if self.is_passing() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST };
        (status, format!("{self}\n")).into_response()
    }
}
