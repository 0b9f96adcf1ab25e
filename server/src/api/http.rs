//! The HTTP port: `/json` and `/healthcheck`.

mod json;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use ration_proto::rls::rate_limit_response::Code;

use super::Api;
use crate::decision::RequestError;
pub use json::JsonBody;

pub fn routes(api: Arc<Api>) -> Router {
    Router::new()
        .route("/json", any(json))
        .route("/healthcheck", any(healthcheck))
        .merge(super::v1::routes())
        .with_state(api)
}

async fn healthcheck(State(api): State<Arc<Api>>) -> Response {
    if api.is_healthy() { "OK".into_response() } else { StatusCode::INTERNAL_SERVER_ERROR.into_response() }
}

async fn json(
    State(api): State<Arc<Api>>,
    JsonBody(request): JsonBody<ration_proto::rls::RateLimitRequest>,
) -> Response {
    match api.should_rate_limit(request, None).await {
        Ok(answer) if answer.overall_code() == Code::Ok => Json(answer).into_response(),
        Ok(answer) => (StatusCode::TOO_MANY_REQUESTS, Json(answer)).into_response(),
        Err(error) => error.into_response(),
    }
}

impl IntoResponse for RequestError {
    fn into_response(self) -> Response {
        let status = if self == Self::NoRules { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST };
        (status, format!("{self}\n")).into_response()
    }
}
