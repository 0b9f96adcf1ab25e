//! Reads a stream's reports, holding little more than the bytes of the latest.
//!
//! tonic would keep a buffer the size of a stream's longest message, and decode each whole,
//! though two bytes on the wire can be a bucket or an entry in memory.

use bytes::{Buf, Bytes, BytesMut};
use http_body_util::BodyExt;
use prost::encoding::{self, DecodeContext};
use prost::{DecodeError, Message};
use ration_proto::envoy::rlqs::rate_limit_quota_usage_reports::BucketQuotaUsage;
use tonic::Status;
use tonic::body::Body;
use tracing::warn;

use crate::api::grpc::MAX_MESSAGE_BYTES;
use crate::api::grpc::framing::{PREFIX, read_prefix};
use crate::decision::{MAX_ENTRIES, RequestError};

/// A stream keeps its domain for as long as it lasts.
const MAX_DOMAIN_BYTES: usize = 4 << 10;

const DOMAIN_IN_REPORT: u32 = 1;
const USAGE_IN_REPORT: u32 = 2;
const ID_IN_USAGE: u32 = 1;
const ENTRY_IN_ID: u32 = 1;

pub struct Reports {
    body: Body,
    received: BytesMut,
}

impl Reports {
    pub fn new(body: Body) -> Self {
        Self { body, received: BytesMut::new() }
    }

    /// None once the proxy has ended the stream. Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Result<Option<Report>, Status> {
        loop {
            if let Some(report) = self.take_whole()? {
                return Ok(Some(report));
            }
            match self.body.frame().await.transpose()? {
                Some(frame) => self.received.extend_from_slice(&frame.into_data().unwrap_or_default()),
                None if self.received.is_empty() => return Ok(None),
                None => return Err(Status::internal("the stream ended before its report did")),
            }
        }
    }

    fn take_whole(&mut self) -> Result<Option<Report>, Status> {
        let Some((is_compressed, length)) = read_prefix(&self.received) else { return Ok(None) };
        if is_compressed {
            return Err(Status::unimplemented("compressed reports are not supported"));
        }
        if length > MAX_MESSAGE_BYTES {
            let reason =
                format!("a quota report is over {} MiB; give the proxy fewer buckets", MAX_MESSAGE_BYTES >> 20);
            warn!("{reason}");
            return Err(Status::resource_exhausted(reason));
        }
        if self.received.len() < PREFIX + length {
            return Ok(None);
        }
        self.received.advance(PREFIX);
        let report = self.received.split_to(length).freeze();
        if self.received.len() <= length {
            // What is left would keep the whole report's buffer alive.
            self.received = BytesMut::from(&self.received[..]);
        }
        Ok(Some(Report(report)))
    }
}

/// A `RateLimitQuotaUsageReports`, still encoded.
#[derive(Default)]
pub struct Report(Bytes);

impl Report {
    pub fn domain(&self) -> Result<String, Status> {
        let domain = fields(self.0.clone(), DOMAIN_IN_REPORT).last().transpose()?.unwrap_or_default();
        match str::from_utf8(&domain) {
            Ok("") => Err(Status::invalid_argument(RequestError::NoDomain.to_string())),
            Ok(domain) if domain.len() <= MAX_DOMAIN_BYTES => Ok(domain.to_owned()),
            _ => Err(Status::invalid_argument(format!("a domain is UTF-8 of at most {MAX_DOMAIN_BYTES} bytes"))),
        }
    }

    /// Decodes each bucket's usage as it is asked for.
    pub fn usages(self) -> impl Iterator<Item = Result<BucketQuotaUsage, Status>> {
        fields(self.0, USAGE_IN_REPORT).map(|usage| {
            let usage = usage?;
            let entries = fields(usage.clone(), ID_IN_USAGE).flatten().flat_map(|id| fields(id, ENTRY_IN_ID));
            match entries.count() {
                0..=MAX_ENTRIES => BucketQuotaUsage::decode(usage).map_err(malformed),
                count => Err(RequestError::TooManyEntries(count).into()),
            }
        })
    }
}

/// The contents of each field of `message` that has the number `wanted`. An error is the last item.
fn fields(mut message: Bytes, wanted: u32) -> impl Iterator<Item = Result<Bytes, Status>> {
    std::iter::from_fn(move || {
        let field = next_field(&mut message, wanted).inspect_err(|_| message.clear());
        field.map_err(malformed).transpose()
    })
}

fn next_field(message: &mut Bytes, wanted: u32) -> Result<Option<Bytes>, DecodeError> {
    while !message.is_empty() {
        let (number, wire_type) = encoding::decode_key(message)?;
        if number == wanted {
            let mut contents = Bytes::new();
            encoding::bytes::merge(wire_type, &mut contents, message, DecodeContext::default())?;
            return Ok(Some(contents));
        }
        encoding::skip_field(wire_type, number, message, DecodeContext::default())?;
    }
    Ok(None)
}

fn malformed(error: DecodeError) -> Status {
    Status::internal(error.to_string())
}

#[cfg(test)]
mod tests {
    use futures_util::stream;
    use http_body::Frame;
    use http_body_util::StreamBody;
    use ration_proto::envoy::rlqs::RateLimitQuotaUsageReports;
    use tonic::Code;

    use super::*;
    use crate::api::grpc::framing;
    use crate::api::quota::tests::proxy::usage;

    fn in_pieces(bytes: &[u8], size: usize) -> Reports {
        let pieces = bytes.chunks(size).map(|piece| Ok::<_, Status>(Frame::data(Bytes::copy_from_slice(piece))));
        Reports::new(Body::new(StreamBody::new(stream::iter(pieces.collect::<Vec<_>>()))))
    }

    #[tokio::test]
    async fn reports_are_the_same_wherever_they_are_split() {
        let usages = vec![usage("tenant=a", 1, 2), usage("tenant=b", 3, 4)];
        let report = RateLimitQuotaUsageReports { domain: "shop".into(), bucket_quota_usages: usages.clone() };
        let bytes = framing::encode(&report).repeat(3);
        for size in 1..=bytes.len() {
            let mut reports = in_pieces(&bytes, size);
            for _ in 0..3 {
                let report = reports.next().await.unwrap().unwrap();
                assert_eq!(report.domain().unwrap(), "shop");
                assert_eq!(report.usages().collect::<Result<Vec<_>, _>>().unwrap(), usages);
            }
            assert!(reports.next().await.unwrap().is_none());
            assert_eq!(reports.received.capacity(), 0);
        }
    }

    #[tokio::test]
    async fn broken_reports_are_refused() {
        for (bytes, code) in [(&[0, 0, 0, 0, 2, 0x12][..], Code::Internal), (&[1, 0, 0, 0, 0], Code::Unimplemented)] {
            assert_eq!(in_pieces(bytes, 1).next().await.err().unwrap().code(), code);
        }
        let cut = Report(Bytes::from_static(&[0x12, 0, 0x12, 9, 0]));
        assert_eq!(cut.usages().map(|usage| usage.is_ok()).collect::<Vec<_>>(), [true, false]);
    }
}
