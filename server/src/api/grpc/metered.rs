//! Decodes a message without letting it balloon: two bytes on the wire can be a whole descriptor in memory.

use bytes::{Buf, Bytes};
use tonic::Status;

/// A read is a tag, a length, a number or a string of any size, so an entry takes eight at most.
const MAX_READS: usize = 400_000;
/// prost reads a number near the end a byte at a time, and expects those bytes to stay.
const LONGEST_NUMBER: usize = 10;

pub(super) fn decode<M: prost::Message + Default>(bytes: Bytes) -> Result<M, Status> {
    let decoded = if bytes.len() <= MAX_READS {
        M::decode(bytes)
    } else {
        let mut metered = Metered { bytes, reads: 0, is_cut: false };
        let decoded = M::decode(&mut metered);
        if metered.is_cut {
            return Err(Status::resource_exhausted("the message has too many descriptors and entries"));
        }
        decoded
    };
    decoded.map_err(|error| Status::internal(error.to_string()))
}

/// Comes to an early end once it has been read too often.
struct Metered {
    bytes: Bytes,
    reads: usize,
    is_cut: bool,
}

impl Buf for Metered {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        self.reads += 1;
        if self.reads > MAX_READS && self.bytes.len() > LONGEST_NUMBER {
            self.bytes.clear();
            self.is_cut = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use ration_proto::Entry;
    use ration_proto::rls::{RateLimitDescriptor, RateLimitRequest};

    use super::*;
    use crate::decision::{MAX_DESCRIPTORS, MAX_ENTRIES};

    fn encoded(descriptors: usize, entries: Vec<Entry>) -> (RateLimitRequest, Bytes) {
        let descriptors = vec![RateLimitDescriptor { entries, ..Default::default() }; descriptors];
        let request = RateLimitRequest { descriptors, ..Default::default() };
        let bytes = request.encode_to_vec().into();
        (request, bytes)
    }

    #[test]
    fn the_largest_request_and_a_value_that_looks_like_a_flood_are_decoded() {
        let widest = encoded(MAX_DESCRIPTORS, vec![Entry::new("key", [b'v'; 100]); MAX_ENTRIES]);
        let longest = encoded(1, vec![Entry::new("key", [0x12, 0].repeat(1 << 20))]);
        for (request, bytes) in [widest, longest] {
            assert!(decode::<RateLimitRequest>(bytes).unwrap() == request);
        }
    }

    #[test]
    fn a_flood_of_fields_is_refused_wherever_the_cut_falls() {
        let (_, flood) = encoded(MAX_READS / 10 + 10, vec![Entry::new("k", "v")]);
        // A domain takes three reads, which moves the cut through the ten reads of a descriptor.
        for domains in 0..10 {
            let bytes = [&[0x0A, 1, b'd'].repeat(domains), &flood[..]].concat();
            assert_eq!(decode::<RateLimitRequest>(bytes.into()).unwrap_err().code(), tonic::Code::ResourceExhausted);
        }
    }
}
