//! Lists what Redis holds, for operators.

use std::sync::Arc;

use super::connection::Connection;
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
        let keys = &self.0.keys[0];
        let (pattern, mut counts) = (keys.pattern(prefix), Vec::new());
        for node in self.0.link.primaries()? {
            let (mut connection, mut cursor) = (node.connection().await?, 0);
            while counts.len() < most {
                let mut scan = redis::pipe();
                scan.cmd("SCAN").arg(cursor).arg("MATCH").arg(&pattern).arg("COUNT").arg(1000);
                let ((next, mut found),): ((u64, Vec<String>),) = connection.query(&scan).await?;
                found.retain(|key| keys.read_counter(key).is_some());
                let values = read(&mut connection, &found).await?;
                counts.extend(found.iter().zip(values).filter_map(|(key, value)| {
                    let (name, window) = keys.read_counter(key)?;
                    Some(StoredCount { name: name.to_owned(), window: window.to_owned(), value: value? })
                }));
                if next == 0 {
                    break;
                }
                cursor = next;
            }
        }
        counts.truncate(most);
        Ok(counts)
    }
}

/// One command for each key, since those of a cluster are in different slots.
async fn read(connection: &mut Connection, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let mut reads = redis::pipe();
    for key in keys {
        reads.get(key);
    }
    connection.query(&reads).await
}
