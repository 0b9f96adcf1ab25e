//! The API as JSON over HTTP.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use ration_proto::v1::{Decision, Verdict};

use crate::api::Api;
use crate::api::http::JsonBody;

/// A handler for one of [`Api`]'s methods, whose answer `$reply` turns into a response.
macro_rules! method {
    ($name:ident, $reply:expr) => {
        post(async |State(api): State<Arc<Api>>, JsonBody(request): JsonBody<_>| {
            api.$name(request, None).await.map($reply)
        })
    };
}

pub fn routes() -> Router<Arc<Api>> {
    Router::new()
        .route("/v1/check", method!(check, |answer| (status(Some(&answer)), Json(answer))))
        .route("/v1/check-many", method!(check_many, Json))
        .route("/v1/peek", method!(peek, Json))
        .route("/v1/report", method!(report, Json))
        .route("/v1/refund", method!(refund, Json))
        .route("/v1/reserve", method!(reserve, |answer| (status(answer.decision.as_ref()), Json(answer))))
        .route("/v1/settle", method!(settle, Json))
}

fn status(decision: Option<&Decision>) -> StatusCode {
    if decision.map(Decision::verdict) == Some(Verdict::Allowed) {
        StatusCode::OK
    } else {
        StatusCode::TOO_MANY_REQUESTS
    }
}
