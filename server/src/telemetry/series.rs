//! Which rules and values have counters of their own. Configured rules always do. Paths that callers
//! make up share what is left of the cap, first come, first served.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use dashmap::{DashMap, Entry};
use tracing::warn;

use super::hits::Hits;

const MAX_PATH_BYTES: usize = 512;

#[derive(Default)]
pub struct Series {
    pub path: Arc<str>,
    pub hits: Hits,
    pub calls: Calls,
}

#[derive(Default)]
pub struct Calls {
    pub allowed: AtomicU64,
    pub denied: AtomicU64,
    /// Over a limit, and let through by shadow mode.
    pub shadowed: AtomicU64,
}

pub struct Registry {
    by_path: DashMap<Arc<str>, Arc<Series>>,
    cap: usize,
    room: AtomicUsize,
    has_warned: AtomicBool,
    /// Descriptors that were counted under their rule or domain for want of a series.
    pub folded: AtomicU64,
}

impl Registry {
    pub fn new(cap: usize) -> Self {
        Self { by_path: DashMap::new(), cap, room: 0.into(), has_warned: false.into(), folded: 0.into() }
    }

    /// The series of a path in the config, with whatever it has counted under earlier configs.
    pub fn configured(&self, path: &str) -> Arc<Series> {
        let path = Arc::<str>::from(path);
        let entry = self.by_path.entry(Arc::clone(&path));
        Arc::clone(&entry.or_insert_with(|| Arc::new(Series { path, ..Series::default() })))
    }

    /// Gives what the `configured` paths leave of the cap to the others. A removed rule stays while there is
    /// room, because a sum that it is part of would otherwise fall, and read as a restart.
    pub fn rebalance(&self, configured: &HashSet<Arc<str>>) {
        let mut room = self.cap.saturating_sub(configured.len());
        let others = self.matching(|series| !configured.contains(&series.path));
        for series in others {
            if series.hits.is_used() && room > 0 {
                room -= 1;
            } else {
                self.by_path.remove(&series.path);
            }
        }
        self.room.store(room, Relaxed);
    }

    /// Counts under a path that holds a caller's text, or under `fallback` if the path gets no series.
    pub fn count(&self, path: &str, fallback: &Series, count: impl FnOnce(&Hits)) {
        if let Some(series) = self.by_path.get(path) {
            return count(&series.hits);
        }
        if path.len() <= MAX_PATH_BYTES && self.take_room() {
            let entry = self.by_path.entry(path.into());
            if matches!(entry, Entry::Occupied(_)) {
                self.room.fetch_add(1, Relaxed);
            }
            let path = Arc::clone(entry.key());
            return count(&entry.or_insert_with(|| Arc::new(Series { path, ..Series::default() })).hits);
        }
        self.folded.fetch_add(1, Relaxed);
        count(&fallback.hits);
    }

    fn take_room(&self) -> bool {
        let taken = self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok();
        if !taken && !self.has_warned.swap(true, Relaxed) {
            warn!(cap = self.cap, "metrics have reached METRICS_MAX_SERIES; further values count under their rule");
        }
        taken
    }

    /// Copied out, so that a slow reader holds no lock that a call may need.
    pub fn matching(&self, wanted: impl Fn(&Series) -> bool) -> Vec<Arc<Series>> {
        self.by_path.iter().filter(|series| wanted(series)).map(|series| Arc::clone(&series)).collect()
    }
}
