//! Serves each method as gRPC and as JSON, on one port.

use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use ration_proto::admin::admin_server::{Admin, AdminServer, SERVICE_NAME};
use ration_proto::admin::*;
use ration_proto::v1::CheckRequest;
use tonic::service::Routes;
use tonic::{Code, Status};

use super::access::{Grant, Tokens};
use super::{AdminError, Service, console, guard};
use crate::api::grpc::reflection;
use crate::api::http::JsonBody;

const MAX_REQUEST_BYTES: usize = 256 << 10;

/// Gives each of [`Service`]'s methods its two ways in.
macro_rules! methods {
    ($($name:ident: $method:ident($request:ty) -> $response:ty;)*) => {
        #[tonic::async_trait]
        impl Admin for Service {$(
            async fn $method(&self, request: tonic::Request<$request>) -> Result<tonic::Response<$response>, Status> {
                let (_, extensions, request) = request.into_parts();
                let grant = extensions.get::<Arc<Grant>>().ok_or(Status::internal("the call passed no guard"))?;
                Self::$method(self, grant, request).await.map(tonic::Response::new)
            }
        )*}

        fn json_routes(service: &Service) -> Router {
            Router::new()$(.route(concat!("/v1/", stringify!($name)), {
                let service = service.clone();
                post(async move |Extension(grant): Extension<Arc<Grant>>, JsonBody(request): JsonBody<$request, MAX_REQUEST_BYTES>| {
                    Service::$method(&service, &grant, request).await.map(Json).map_err(|error| http_error(&error))
                })
            }))*
        }
    };
}

methods! {
    GetStatus: get_status(GetStatusRequest) -> ReplicaStatus;
    ListRules: list_rules(ListRulesRequest) -> ListRulesResponse;
    Explain: explain(CheckRequest) -> ExplainResponse;
    ListUnmatched: list_unmatched(ListUnmatchedRequest) -> ListUnmatchedResponse;
    ListTopKeys: list_top_keys(ListTopKeysRequest) -> ListTopKeysResponse;
    GetCounters: get_counters(Key) -> Counters;
    ListCounters: list_counters(ListCountersRequest) -> Counters;
    ResetCounters: reset_counters(Key) -> Change;
    LiftLockout: lift_lockout(Key) -> Change;
    ListOverrides: list_overrides(ListOverridesRequest) -> ListOverridesResponse;
    SetOverride: set_override(SetOverrideRequest) -> Change;
    ClearOverride: clear_override(ClearOverrideRequest) -> Change;
    ListModes: list_modes(ListModesRequest) -> ListModesResponse;
    SetMode: set_mode(SetModeRequest) -> Change;
}

pub fn routes(service: Service, tokens: Tokens) -> Result<Router, AdminError> {
    let routes = Routes::from(json_routes(&service))
        .add_service(AdminServer::new(service).max_decoding_message_size(MAX_REQUEST_BYTES));
    let api = reflection::describing(&[SERVICE_NAME], routes)?
        .into_axum_router()
        .route_layer(from_fn_with_state(Arc::new(tokens), guard::admit));
    Ok(api.merge(console::routes()))
}

pub fn http_error(error: &Status) -> Response {
    let text = format!("{}\n", error.message());
    let status = match error.code() {
        Code::Unauthenticated => {
            return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], text).into_response();
        }
        Code::InvalidArgument => StatusCode::BAD_REQUEST,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (status, text).into_response()
}
