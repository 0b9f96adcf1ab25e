//! The layer's own answers, in HTTP and in gRPC.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};
use tracing::{error, warn};

use super::as_headers;
use crate::{Decision, Error};

/// Why a request does not reach the service.
#[derive(Debug)]
pub(super) enum Refusal {
    Denied(Box<Decision>),
    BadRequest(String),
    /// A mistake in the server's code.
    Setup(&'static str),
    Unchecked(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Unchecked(error)
    }
}

impl Refusal {
    pub fn answer(&self, request: &Parts) -> Response<Bytes> {
        let (http, grpc, message) = self.explain();
        let decision = if let Self::Denied(decision) = self { Some(&**decision) } else { None };
        let mut headers = decision.map(denial_headers).unwrap_or_default();

        if request.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc")) {
            if let Some(decision) = decision {
                // gRPC's own retries obey this, and take a negative number to mean never.
                let wait = decision.retry_after().map_or(-1, |wait| wait.as_millis().try_into().unwrap_or(i32::MAX));
                headers.insert("grpc-retry-pushback-ms", wait.into());
            }
            return Status::with_metadata(grpc, message, MetadataMap::from_headers(headers)).into_http();
        }

        let body = match decision.map(Decision::body) {
            Some(body @ [_, ..]) => Bytes::copy_from_slice(body),
            _ => {
                headers.remove(CONTENT_TYPE);
                format!("{message}\n").into()
            }
        };
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("text/plain; charset=utf-8"));
        let mut response = Response::new(body);
        *response.status_mut() = http;
        *response.headers_mut() = headers;
        response
    }

    /// Logs what the operator should know, and returns what the caller should.
    fn explain(&self) -> (StatusCode, Code, &str) {
        let internal = |message| (StatusCode::INTERNAL_SERVER_ERROR, Code::Internal, message);
        match self {
            Self::Denied(_) => (StatusCode::TOO_MANY_REQUESTS, Code::ResourceExhausted, "too many requests"),
            Self::BadRequest(reason) => (StatusCode::BAD_REQUEST, Code::InvalidArgument, reason),
            Self::Setup(mistake) => {
                error!("cannot check the rate limit: {mistake}");
                // It holds no secret, and a server being written may have no log yet.
                internal(*mistake)
            }
            Self::Unchecked(error) if error.is_outage() => {
                warn!("{error}");
                (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable, "the rate-limit service is unavailable")
            }
            Self::Unchecked(error) => {
                error!("{error}");
                internal("the rate limit cannot be checked")
            }
        }
    }
}

/// Rules that list headers get exactly those, as they do through Envoy.
fn denial_headers(decision: &Decision) -> HeaderMap {
    let mut headers: HeaderMap = as_headers(decision.headers()).collect();
    if let Some(wait) = decision.retry_after()
        && headers.keys().all(|name| name == CONTENT_TYPE)
    {
        headers.insert(RETRY_AFTER, (wait.as_millis().div_ceil(1000).max(1) as u64).into());
    }
    headers
}
