//! The end of a unary call: one message and trailers, or a status alone.

use std::time::Instant;

use h2::server::SendResponse;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use tonic::metadata::GRPC_CONTENT_TYPE;
use tonic::{Code, Status};

use super::outgoing::Outgoing;
use crate::telemetry::ObservedCall;

pub(super) struct Reply<'s> {
    pub respond: SendResponse<Outgoing<'s>>,
    pub answer: Result<Outgoing<'s>, Status>,
    pub observed: ObservedCall<'s>,
}

impl Reply<'_> {
    pub fn send(mut self, now: Instant) {
        self.observed.end(self.answer.as_ref().map_or_else(Status::code, |_| Code::Ok), now);
        // Sending fails only when the client has gone.
        let _ = match self.answer {
            Ok(message) => send_message(self.respond, message),
            Err(status) => self.respond.send_response(status.into_http(), true).map(drop),
        };
    }
}

fn send_message<'s>(mut respond: SendResponse<Outgoing<'s>>, message: Outgoing<'s>) -> Result<(), h2::Error> {
    let mut head = Response::new(());
    *head.headers_mut() = one_header(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    let mut stream = respond.send_response(head, false)?;
    stream.send_data(message, false)?;
    stream.send_trailers(one_header(Status::GRPC_STATUS, HeaderValue::from_static("0")))
}

fn one_header(name: HeaderName, value: HeaderValue) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(1);
    headers.insert(name, value);
    headers
}
