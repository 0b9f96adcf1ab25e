//! The HTTP port: `/json` and `/healthcheck`.

mod json;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use ration_proto::rls::rate_limit_response::Code;
use tower::ServiceExt;

use super::Api;
use super::grpc::MAX_MESSAGE_BYTES;
use super::listener::{Listener, Shutdown};
use crate::decision::RequestError;
pub use json::JsonBody;

/// How long a connection may take to send a request's head, which is also how long it may idle.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 128 << 10;

pub fn routes(api: Arc<Api>) -> Router {
    let routes = Router::new()
        .route("/json", any(json))
        .route("/healthcheck", any(healthcheck))
        .merge(super::v1::routes())
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .with_state(Arc::clone(&api));
    api.telemetry.observe_http(routes)
}

pub fn serve(listener: Listener, routes: Router, shutdown: &Shutdown) {
    let signal = shutdown.signal.clone();
    listener.spawn_seated(shutdown, move |stream, seat| {
        let routes = routes.clone().map_request(move |request: http::Request<hyper::body::Incoming>| {
            seat.mark_used();
            request
        });
        let (service, signal) = (TowerToHyperService::new(routes), signal.child_token());
        async move {
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
            let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
            if signal.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                // A client that breaks its connection is no concern of ours.
                let _ = connection.await;
            }
        }
    });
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
