//! Who gets in. The peer's address plays no part: behind a mesh sidecar every caller is local.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use http::uri::Authority;
use tonic::Status;

use super::access::{Grant, Tokens};
use super::transport::http_error;

/// Refuses a call, or passes it on with its [`Grant`].
pub async fn admit(State(tokens): State<Arc<Tokens>>, mut request: Request, next: Next) -> Response {
    match grant(&tokens, &request) {
        Ok(grant) => {
            request.extensions_mut().insert(grant);
            next.run(request).await
        }
        Err(refusal) if is_grpc(&request) => refusal.into_http(),
        Err(refusal) => http_error(&refusal),
    }
}

fn is_grpc(request: &Request) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

fn grant(tokens: &Tokens, request: &Request) -> Result<Arc<Grant>, Status> {
    let header = |name: &str| request.headers().get(name).map(|value| value.as_bytes());
    let host = request.uri().authority().cloned().or_else(|| header(HOST.as_str())?.try_into().ok());
    let is_own_page = match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(site), _) => matches!(site, b"same-origin" | b"none"),
        (None, Some(origin)) => http::Uri::try_from(origin)
            .is_ok_and(|origin| origin.scheme().is_some() && origin.authority() == host.as_ref()),
        (None, None) => true,
    };
    if !is_own_page {
        return Err(Status::permission_denied("a page of another origin cannot use the admin API"));
    }
    if tokens.is_empty() {
        // A page can point its own DNS name at this machine, and is then of the same origin.
        return match host.as_ref().is_some_and(is_loopback) {
            true => Ok(Arc::new(Grant::everything("anonymous"))),
            false => Err(Status::permission_denied(
                "without a token, the admin API answers only to localhost or a loopback address; set ADMIN_TOKEN",
            )),
        };
    }
    let bearer = header(AUTHORIZATION.as_str()).and_then(|value| value.split_at_checked("bearer ".len()));
    match bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer ")) {
        Some((_, token)) => tokens.grant(token.trim_ascii()).ok_or(Status::unauthenticated("the token is not valid")),
        None => Err(Status::unauthenticated("a token is needed, as `Authorization: Bearer TOKEN`")),
    }
}

fn is_loopback(authority: &Authority) -> bool {
    let host = authority.host().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
