//! Reads and resets one key's counters.

mod listing;

use std::time::Duration;

use ration_proto::admin::counter::Kind;
use ration_proto::admin::{Change, Counter, Counters, Key, Reach, Store};
use tonic::Status;

use super::Service;
use super::access::Grant;
use super::changes::{change, log, timestamp};
use super::keys::{checked_entries, pack, shown_key};
use super::rules::rate_in_words;
use crate::board::OUTDATED;
use crate::decision::{CounterKind, Decider, KeyCounter};
use crate::entry::Entry;
use crate::rules::Domain;

impl Service {
    pub(super) async fn get_counters(&self, grant: &Grant, key: Key) -> Result<Counters, Status> {
        self.read_counters(grant, &key.domain, &checked_entries(&key)?).await
    }

    pub(super) async fn read_counters(
        &self,
        grant: &Grant,
        domain: &str,
        entries: &[Entry],
    ) -> Result<Counters, Status> {
        let (decider, snapshot) = (&self.api.decider, self.api.decider.snapshot());
        let domain = grant.domain(&snapshot, domain)?;
        let mut counters = decider.counters_of(domain, entries);
        let store = self.store(decider.read(&mut counters).await).into();
        Ok(Counters { counters: describe_all(decider, domain, entries, &counters), store, truncated: false })
    }

    pub(super) async fn reset_counters(&self, grant: &Grant, key: Key) -> Result<Change, Status> {
        let nothing = "nothing is counted for this key, and no limit applies to it; `ration explain` says why";
        self.clear(grant, key, "reset counters", nothing, |_| true).await
    }

    pub(super) async fn lift_lockout(&self, grant: &Grant, key: Key) -> Result<Change, Status> {
        let nothing = "no rule with a penalty matches this key; `ration explain` says which rule does";
        let is_lockout = |kind: CounterKind<'_>| matches!(kind, CounterKind::Lockout | CounterKind::Denials);
        self.clear(grant, key, "lift lockout", nothing, is_lockout).await
    }

    async fn clear(
        &self,
        grant: &Grant,
        key: Key,
        action: &str,
        nothing: &str,
        is_wanted: fn(CounterKind<'_>) -> bool,
    ) -> Result<Change, Status> {
        grant.check_writes()?;
        let (decider, entries) = (&self.api.decider, checked_entries(&key)?);
        let snapshot = decider.snapshot();
        let mut counters = decider.counters_of(grant.domain(&snapshot, &key.domain)?, &entries);
        counters.retain(|counter| is_wanted(counter.kind));
        // A mistyped key must not pass for a reset.
        if counters.iter().all(|counter| counter.kind == CounterKind::Caller) {
            let is_certain = decider.read(&mut counters).await;
            counters.retain(|counter| counter.ask.outcome.used > 0 || !is_certain);
        }
        let name = counters.first().ok_or_else(|| Status::not_found(nothing))?.ask.name.principal().to_string();
        if self.counts.is_some() {
            self.check_room(OUTDATED, &name, "resets in 10 seconds")?;
        }
        log(grant, action, &self.logged(&key));
        let is_stored = decider.clear(&mut counters).await;
        if self.counts.is_some() {
            decider.board.announce(OUTDATED, &name, pack(&key), decider.clock.now());
        }
        Ok(change(if is_stored { self.reach(OUTDATED, &name).await } else { Reach::Pending }))
    }

    pub(super) fn store(&self, answers: bool) -> Store {
        match (&self.counts, answers) {
            (None, _) => Store::NotConfigured,
            (_, true) => Store::Up,
            (_, false) => Store::Down,
        }
    }
}

/// The limits in force, and whatever else holds a count.
pub fn describe_all(
    decider: &Decider,
    domain: &Domain,
    entries: &[Entry],
    counters: &[KeyCounter<'_>],
) -> Vec<Counter> {
    let is_shown = |counter: &&KeyCounter<'_>| {
        counter.ask.outcome.used > 0 || matches!(counter.kind, CounterKind::Limit(_) | CounterKind::Soft { .. })
    };
    let with_key = |counter| Counter { key: Some(shown_key(&domain.name, entries)), ..describe(decider, counter) };
    counters.iter().filter(is_shown).map(with_key).collect()
}

fn describe(decider: &Decider, KeyCounter { kind, ask }: &KeyCounter<'_>) -> Counter {
    let (max, window) = (ask.limit.max, &ask.limit.window);
    let period = humantime::format_duration(Duration::from_secs(window.seconds().into()));
    let (kind, limit, summary) = match *kind {
        CounterKind::Limit(label) => {
            let words = rate_in_words(label.name, label.requests_per_unit, label.unit, label.multiplier, &ask.limit);
            (Kind::Limit, Some(max), words)
        }
        CounterKind::Soft { .. } => (Kind::SoftLimit, Some(max), format!("soft limit over {period}")),
        CounterKind::Dormant => (Kind::Other, None, format!("hits over {period}, for a mode that is off")),
        CounterKind::Caller => (Kind::Other, None, format!("hits over {period}")),
        CounterKind::Lockout => (Kind::Lockout, None, "seconds of lockout left".to_owned()),
        CounterKind::Denials => (Kind::Denials, Some(max), "denials towards a lockout".to_owned()),
        CounterKind::Strikes => (Kind::Strikes, None, "earlier lockouts".to_owned()),
    };
    Counter {
        name: ask.name.to_string(),
        window: window.to_string(),
        key: None,
        kind: kind.into(),
        summary,
        used: ask.outcome.used,
        limit,
        resets_at: timestamp(ask.outcome.reset_at).filter(|_| ask.outcome.used > 0),
        overridden: decider.board.override_of(&ask.name, window, decider.clock.now()).is_some(),
    }
}
