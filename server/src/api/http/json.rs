//! Reads a JSON body within bounds of time, size and memory.

use std::error::Error;

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use crate::api::grpc::READ_TIMEOUT;
use crate::listener::memory::{Account, PIECE_COST};

/// Three bytes of JSON can be a whole descriptor in memory.
const MAX_OBJECTS: usize = 100_000;

/// A JSON body, whatever content type it is sent with.
pub struct JsonBody<T>(pub T);

#[derive(Debug, thiserror::Error)]
#[error("the server is receiving too many large bodies; try again")]
struct Crowded;

impl<S: Sync + Send, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let body = match tokio::time::timeout(READ_TIMEOUT, Bytes::from_request(request.map(accounted), state)).await {
            Ok(Ok(body)) => body,
            Ok(Err(error)) if is_crowded(&error) => return Err(refusal(StatusCode::SERVICE_UNAVAILABLE, Crowded)),
            Ok(Err(error)) => return Err(error.into_response()),
            Err(_) => return Err(refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time")),
        };
        if body.len() > 2 * MAX_OBJECTS && count_objects(&body) > MAX_OBJECTS {
            let reason = format!("the body has more than {MAX_OBJECTS} objects");
            return Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, reason));
        }
        let invalid = |error: serde_json::Error| {
            // pbjson's words for a number that its field cannot hold.
            let unfit = "data did not match any variant of untagged enum Content";
            let reason =
                error.to_string().replace(unfit, "expected a whole number, 0 or more and within the field's range");
            refusal(StatusCode::BAD_REQUEST, format!("the body is not a valid request: {reason}"))
        };
        serde_json::from_slice(&body).map(Self).map_err(invalid)
    }
}

fn refusal(status: StatusCode, reason: impl std::fmt::Display) -> Response {
    (status, format!("{reason}\n")).into_response()
}

fn accounted(body: Body) -> Body {
    let account = Account::default();
    Body::from_stream(body.into_data_stream().map(move |piece| {
        let piece = piece?;
        account.add(PIECE_COST + piece.len());
        if account.settle() { Ok(piece) } else { Err(axum::Error::new(Crowded)) }
    }))
}

fn is_crowded(error: &(dyn Error + 'static)) -> bool {
    error.is::<Crowded>() || error.source().is_some_and(is_crowded)
}

/// Braces inside strings do not count, so that no value can get its request refused.
fn count_objects(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_braces_outside_strings_are_objects() {
        assert_eq!(super::count_objects(br#"{"a": "{\"{\\", "b": [{}, {}]}"#), 3);
    }
}
