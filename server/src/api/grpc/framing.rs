//! gRPC's length-prefixed messages and its timeout header, for unary calls.

use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use tonic::Status;

use super::MAX_MESSAGE_BYTES;

/// A compression flag and a length.
pub const PREFIX: usize = 5;

/// Whether the message that `bytes` start is compressed, and its length, once its prefix has come.
pub fn read_prefix(bytes: &[u8]) -> Option<(bool, usize)> {
    let &[flag, length @ ..] = bytes.first_chunk::<PREFIX>()?;
    Some((flag != 0, u32::from_be_bytes(length) as usize))
}

/// Gathers the one message of a unary call from the pieces it arrives in.
#[derive(Debug, Default)]
pub struct Reassembly {
    received: Bytes,
    is_detached: bool,
}

impl Reassembly {
    /// Refuses a message as soon as its prefix shows that it cannot be accepted.
    pub fn push(&mut self, piece: Bytes) -> Result<(), Status> {
        self.received = if self.received.is_empty() {
            piece
        } else {
            let mut joined = BytesMut::from(std::mem::take(&mut self.received));
            joined.extend_from_slice(&piece);
            joined.freeze()
        };
        match read_prefix(&self.received) {
            Some((true, _)) => Err(Status::internal("the message is marked as compressed, but names no grpc-encoding")),
            Some((_, length)) if length > MAX_MESSAGE_BYTES => Err(Status::resource_exhausted(format!(
                "the message has {length} bytes; the most is {MAX_MESSAGE_BYTES}"
            ))),
            Some((_, length)) if self.received.len() > PREFIX + length => {
                Err(Status::internal("a unary call has exactly one message, and this has more"))
            }
            _ => Ok(()),
        }
    }

    /// Lets go of the connection's read buffer, which a small first piece would keep alive in full.
    pub fn detach(&mut self) {
        if !std::mem::replace(&mut self.is_detached, !self.received.is_empty()) {
            self.received = Bytes::copy_from_slice(&self.received);
        }
    }

    pub fn decode<M: prost::Message + Default>(mut self) -> Result<M, Status> {
        if read_prefix(&self.received).is_none_or(|(_, length)| self.received.len() != PREFIX + length) {
            return Err(Status::internal("the call ended before its message did"));
        }
        bytes::Buf::advance(&mut self.received, PREFIX);
        super::metered::decode(self.received)
    }
}

pub fn encode(message: &impl prost::Message) -> Bytes {
    let length = message.encoded_len();
    let mut framed = Vec::with_capacity(PREFIX + length);
    framed.put_u8(0);
    framed.put_u32(length as u32);
    message.encode_raw(&mut framed);
    framed.into()
}

/// Reads a `grpc-timeout`: up to eight digits and a unit.
pub fn parse_timeout(header: &[u8]) -> Option<Duration> {
    let (unit, digits) = header.split_last().filter(|(_, digits)| (1..=8).contains(&digits.len()))?;
    let count =
        digits.iter().try_fold(0, |count, &digit| Some(count * 10 + u64::from(char::from(digit).to_digit(10)?)))?;
    match unit {
        b'H' => Some(Duration::from_secs(count * 3600)),
        b'M' => Some(Duration::from_secs(count * 60)),
        b'S' => Some(Duration::from_secs(count)),
        b'm' => Some(Duration::from_millis(count)),
        b'u' => Some(Duration::from_micros(count)),
        b'n' => Some(Duration::from_nanos(count)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use ration_proto::Entry;

    use super::*;

    #[test]
    fn a_message_is_the_same_wherever_it_is_split() {
        let entry = Entry::new("key", "value");
        let framed = encode(&entry);
        for size in 1..=framed.len() {
            let mut message = Reassembly::default();
            framed.chunks(size).for_each(|piece| message.push(Bytes::copy_from_slice(piece)).unwrap());
            assert_eq!(message.decode::<Entry>().unwrap(), entry);
        }
    }

    #[test]
    fn timeouts_are_read_in_every_unit_and_nonsense_is_refused() {
        assert_eq!(parse_timeout(b"20m"), Some(Duration::from_millis(20)));
        assert_eq!(parse_timeout(b"99999999H"), Some(Duration::from_secs(99_999_999 * 3600)));
        assert_eq!(parse_timeout(b"1500u"), Some(Duration::from_micros(1500)));
        for nonsense in ["", "m", "20", "-1S", "123456789n", "2 m"] {
            assert_eq!(parse_timeout(nonsense.as_bytes()), None, "{nonsense}");
        }
    }
}
