//! Lists what Redis holds, for operators.

use std::sync::Arc;

use tokio::time::timeout;

use super::{Store, StoreError, codec};
use crate::limiter::{Tally, Window};

#[derive(Clone)]
pub struct Counts(pub(super) Arc<Store>);

pub struct StoredCount {
    /// As [`CounterName`](crate::limiter::CounterName) writes it.
    pub name: String,
    /// As [`Window`] writes it.
    pub window: String,
    value: Vec<u8>,
}

impl StoredCount {
    /// The count as it was last written, to be aged to the present.
    pub fn tally(&self, window: &Window) -> Option<Tally> {
        codec::unpack_count(window, &self.value).ok().map(|stored| stored.tally)
    }
}

impl Counts {
    /// Up to `most` of the counters whose names start with `prefix`, in no order.
    pub async fn list(&self, prefix: &str, most: usize) -> Result<Vec<StoredCount>, StoreError> {
        let Store { link, keys, .. } = &*self.0;
        let (mut connection, pattern) = (link.connection().await?, keys.pattern(prefix));
        let (mut counts, mut cursor) = (Vec::new(), 0);
        loop {
            let (next, found) = timeout(super::REPLY_TIMEOUT, connection.scan(cursor, &pattern)).await??;
            counts.extend(found.into_iter().filter_map(|(key, value)| {
                let (name, window) = keys.read_counter(&key)?;
                Some(StoredCount { name: name.to_owned(), window: window.to_owned(), value })
            }));
            if next == 0 || counts.len() >= most {
                counts.truncate(most);
                return Ok(counts);
            }
            cursor = next;
        }
    }
}
