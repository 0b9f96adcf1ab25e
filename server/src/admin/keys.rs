//! Keys as operators give them and are shown them.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use prost::Message;
use ration_proto::admin::Key;
use tonic::Status;

use super::access::Grant;
use crate::decision::{MAX_ENTRIES, RequestError, Snapshot};
use crate::entry::Entry;
use crate::rules::Domain;
use crate::wire::read_entries;

const MAX_KEY_BYTES: usize = 8 << 10;

pub fn entries_of(key: &Key) -> Vec<Entry> {
    read_entries(key.entries.clone())
}

/// [`entries_of`], for a key that a caller gave.
pub fn checked_entries(key: &Key) -> Result<Vec<Entry>, Status> {
    Err(Status::invalid_argument(match key.entries.len() {
        _ if key.domain.is_empty() => RequestError::NoDomain.to_string(),
        0 => "the key has no entries".to_owned(),
        count if count > MAX_ENTRIES => RequestError::TooManyEntries(count).to_string(),
        _ if key.encoded_len() > MAX_KEY_BYTES => format!("the key is longer than {MAX_KEY_BYTES} bytes"),
        _ => return Ok(entries_of(key)),
    }))
}

/// Valid UTF-8 throughout, as other protobuf libraries demand.
pub fn shown_key(domain: &str, entries: &[Entry]) -> Key {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned().into();
    let entries = entries.iter().map(|entry| ration_proto::Entry { key: text(&entry.key), value: text(&entry.value) });
    Key { domain: domain.to_owned(), entries: entries.collect() }
}

/// For a notice.
pub fn pack(key: &Key) -> String {
    BASE64_STANDARD_NO_PAD.encode(key.encode_to_vec())
}

pub fn unpack(text: &str) -> Option<Key> {
    Key::decode(&BASE64_STANDARD_NO_PAD.decode(text).ok()?[..]).ok()
}

impl Grant {
    pub fn domains<'r>(&self, snapshot: &'r Snapshot) -> impl Iterator<Item = &'r Domain> {
        snapshot.rules().into_iter().flat_map(|rules| rules.domains()).filter(|domain| self.sees(&domain.name))
    }

    /// Another's domain gets the same answer as a missing one.
    pub fn domain<'r>(&self, snapshot: &'r Snapshot, name: &str) -> Result<&'r Domain, Status> {
        let found = snapshot.rules().and_then(|rules| rules.domain(name)).filter(|_| self.sees(name));
        found.ok_or_else(|| Status::not_found(format!("there is no domain {name:?}")))
    }

    /// Whether `domain` belongs in a listing of `wanted`, which is empty for all.
    pub fn lists(&self, wanted: &str, domain: &str) -> bool {
        self.sees(domain) && (wanted.is_empty() || wanted == domain)
    }
}
