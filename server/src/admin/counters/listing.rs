//! Lists a domain's counters, working back from each name to its rule.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use ration_proto::admin::counter::Kind;
use ration_proto::admin::{Counter, Counters, ListCountersRequest};
use tonic::Status;

use super::describe;
use crate::admin::Service;
use crate::admin::access::Grant;
use crate::admin::keys::shown_key;
use crate::decision::{CounterKind, Decider, KeyCounter};
use crate::limiter::inspect::Held;
use crate::limiter::{Ask, Charge, CounterName, Limit, Role, Tally, Window, entries_in};
use crate::rules::Domain;
use crate::sync::StoredCount;

const DEFAULT_MOST: usize = 100;
const MOST_SCANNED: usize = 10_000;
const SCAN_TIME: Duration = Duration::from_secs(30);

/// A count from Redis or from memory.
enum Found {
    Stored(StoredCount),
    Held(Held),
}

impl Found {
    fn name_and_window(&self) -> (&str, String) {
        match self {
            Self::Stored(stored) => (&stored.name, stored.window.clone()),
            Self::Held(held) => (&held.name, held.window.to_string()),
        }
    }

    fn tally(&self, window: &Window) -> Option<Tally> {
        match self {
            Self::Stored(stored) => stored.tally(window),
            Self::Held(held) => Some(held.tally.clone()),
        }
    }
}

impl Service {
    pub(in crate::admin) async fn list_counters(
        &self,
        grant: &Grant,
        request: ListCountersRequest,
    ) -> Result<Counters, Status> {
        grant.domain(&self.api.decider.snapshot(), &request.domain)?;
        let prefix = format!("{}:{}", CounterName::new(&request.domain), request.prefix);
        let mut stored = None;
        if let Some(counts) = &self.counts {
            let slow = |_| Status::unavailable(format!("Redis holds too many keys to search in {SCAN_TIME:?}"));
            stored = tokio::time::timeout(SCAN_TIME, counts.list(&prefix, MOST_SCANNED)).await.map_err(slow)?.ok();
        }
        self.aside(grant, move |service, grant| {
            let (decider, store) = (&service.api.decider, service.store(stored.is_some()));
            let found: Vec<_> = match stored {
                Some(stored) => stored.into_iter().map(Found::Stored).collect(),
                None => decider.limiter.list(&prefix, MOST_SCANNED).into_iter().map(Found::Held).collect(),
            };
            let snapshot = decider.snapshot();
            let domain = grant.domain(&snapshot, &request.domain)?;
            let limits = domain.rules().flat_map(|rule| &rule.limits);
            let windows = limits.map(|limit| (limit.base.window.to_string(), limit.base.window)).collect();
            let mut counters: Vec<_> =
                found.iter().filter_map(|found| listed(decider, domain, &windows, found)).collect();
            counters
                .sort_by_cached_key(|counter| (Reverse(counter.used), counter.name.clone(), counter.window.clone()));
            // A scan can meet a key twice.
            counters.dedup();
            let most = if request.most == 0 { DEFAULT_MOST } else { request.most as usize };
            let truncated = counters.len() > most || found.len() == MOST_SCANNED;
            counters.truncate(most);
            Ok(Counters { counters, store: store.into(), truncated })
        })
        .await
    }
}

/// None if its count has run out.
fn listed(decider: &Decider, domain: &Domain, windows: &HashMap<String, Window>, found: &Found) -> Option<Counter> {
    let (name, window) = found.name_and_window();
    let entries = entries_in(name).unwrap_or_default();
    let is_it =
        |own: &KeyCounter<'_>| own.ask.name.as_bytes() == name.as_bytes() && own.ask.limit.window.to_string() == window;
    let known = decider.counters_of(domain, &entries).into_iter().find(is_it);
    let key = known.as_ref().map(|_| shown_key(&domain.name, &entries));
    let mut counter = known.or_else(|| {
        let limit = Limit::new(0, windows.get(&window).copied().or_else(|| Window::from_key(&window))?);
        let ask = Ask::new(CounterName::default(), limit, 0, Charge::Never, Role::Advisory);
        let kind = if name.ends_with("#lockout") { CounterKind::Lockout } else { CounterKind::Caller };
        Some(KeyCounter { kind, ask })
    })?;
    let Ask { limit: Limit { window, .. }, outcome, .. } = &mut counter.ask;
    // In memory the window is the one last asked for, which knows a scaled bucket's rate.
    let window = if let Found::Held(held) = found { &held.window } else { &*window };
    let mut tally = found.tally(window)?;
    tally.age(window, decider.clock.now());
    (outcome.used, outcome.reset_at) = (tally.total(), tally.falls_by(window, tally.total()));
    let mut shown = Counter { name: name.to_owned(), key, ..describe(decider, &counter) };
    let limits = domain.find(&entries).into_iter().flat_map(|found| &found.rule.limits);
    let is_scaled = limits
        .filter(|limit| limit.base.window.shares_counter_with(&counter.ask.limit.window))
        .any(|limit| limit.scaled_by().next().is_some());
    if is_scaled && !shown.overridden && matches!(shown.kind(), Kind::Limit | Kind::SoftLimit) {
        // A name does not hold the entries that scale its limit.
        (shown.limit, shown.summary) = (None, "a scaled limit".to_owned());
    }
    (shown.used > 0).then_some(shown)
}
