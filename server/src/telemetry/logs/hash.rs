//! Stands in for callers' values in the log, so that records can be joined and the values not read.

use data_encoding::HEXLOWER;
use ring::hmac;

const HASH_BYTES: usize = 16;

/// Its debug output names only the algorithm.
#[derive(Clone, Debug)]
pub struct HashKey(hmac::Key);

impl HashKey {
    pub fn new(secret: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))
    }

    pub fn hash(&self, value: &[u8]) -> String {
        HEXLOWER.encode(&hmac::sign(&self.0, value).as_ref()[..HASH_BYTES])
    }
}
