//! Reads a JSON body within bounds of time, size and memory.

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::api::grpc::{MAX_MESSAGE_BYTES, READ_TIMEOUT};
use crate::listener::memory::Account;

/// Three bytes of JSON can be a whole descriptor in memory.
const MAX_OBJECTS: usize = 100_000;

/// A JSON body, whatever content type it is sent with.
pub struct JsonBody<T, const MAX_BYTES: usize = MAX_MESSAGE_BYTES>(pub T);

impl<S: Sync + Send, T: DeserializeOwned, const MAX_BYTES: usize> FromRequest<S> for JsonBody<T, MAX_BYTES> {
    type Rejection = Response;

    async fn from_request(request: Request, _: &S) -> Result<Self, Response> {
        let late = |_| refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
        let body = timeout(READ_TIMEOUT, read(request.into_body(), MAX_BYTES)).await.map_err(late)??;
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

async fn read(body: Body, max_bytes: usize) -> Result<Vec<u8>, Response> {
    let (account, mut pieces, mut bytes) = (Account::default(), body.into_data_stream(), Vec::new());
    while let Some(piece) = pieces.next().await {
        let piece =
            piece.map_err(|error| refusal(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}")))?;
        if bytes.len() + piece.len() > max_bytes {
            return Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the body has more than {max_bytes} bytes")));
        }
        account.add(piece.len());
        if !account.settle() {
            let reason = "the server is receiving too many large bodies; try again";
            return Err(refusal(StatusCode::SERVICE_UNAVAILABLE, reason));
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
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
