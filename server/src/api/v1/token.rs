//! A reservation as its caller holds it. It carries all that settling needs, so no replica remembers it.
//!
//! It is checked for damage but not signed: whoever could forge one can simply ask for a refund.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use prost::Message;
use ration_proto::v1::ReserveRequest;

use super::ApiError;
use crate::decision::receipt::Line;
use crate::limiter::Micros;

/// Names the layout that follows: in base64, an id, a checksum and the message.
const VERSION: &str = "r1.";

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub id: u128,
    pub terms: Terms,
}

#[derive(Clone, PartialEq, Message)]
pub struct Terms {
    /// With its `ttl_seconds` filled in.
    #[prost(message, required, tag = "1")]
    pub request: ReserveRequest,
    #[prost(uint64, tag = "2")]
    pub charged_at: Micros,
    #[prost(message, repeated, tag = "3")]
    pub receipt: Vec<Line>,
}

impl Token {
    pub fn write(&self) -> String {
        let terms = self.terms.encode_to_vec();
        let mut text = VERSION.to_owned();
        BASE64.encode_string([&self.id.to_le_bytes()[..], &checksum(self.id, &terms), &terms].concat(), &mut text);
        text
    }

    pub fn read(text: &str) -> Result<Self, ApiError> {
        let parse = |text: &str| {
            let bytes = BASE64.decode(text.strip_prefix(VERSION)?).ok()?;
            let (&id, rest) = bytes.split_first_chunk()?;
            let (id, (&sum, terms)) = (u128::from_le_bytes(id), rest.split_first_chunk()?);
            (sum == checksum(id, terms)).then(|| Terms::decode(terms).ok())?.map(|terms| Self { id, terms })
        };
        match text.trim() {
            "" => Err(ApiError::NoReservation),
            text => parse(text).ok_or(ApiError::MalformedReservation),
        }
    }
}

fn checksum(id: u128, terms: &[u8]) -> [u8; 8] {
    siphasher::sip::SipHasher13::new_with_key(&id.to_le_bytes()).hash(terms).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_reads_back_whole_and_not_with_any_character_changed_or_missing() {
        let request = ReserveRequest { domain: "llm".into(), cost: Some(900), ..Default::default() };
        let token = Token { id: u128::MAX / 7, terms: Terms { request, charged_at: 1 << 50, receipt: Vec::new() } };
        let text = token.write();
        assert_eq!(Token::read(&format!("{text}\r\n")), Ok(token));
        for at in 1..text.len() {
            let other = if text[at..].starts_with('A') { "B" } else { "A" };
            for damaged in [[&text[..at], other, &text[at + 1..]].concat(), text[..at].to_owned()] {
                assert_eq!(Token::read(&damaged), Err(ApiError::MalformedReservation), "{damaged}");
            }
        }
    }
}
