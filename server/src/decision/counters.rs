//! All the counters of one key, for an operator to read and clear.

use super::plan::Purpose;
use super::{Decider, Label, penalty};
use crate::entry::Entry;
use crate::limiter::{Ask, Charge, CounterName, Limit, MAX_COUNT, Overshoot, Role, Unit, Window};
use crate::rules::Domain;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterKind<'r> {
    Limit(Label<'r>),
    /// It belongs to a limit whose mode is off.
    Dormant,
    Soft {
        name: &'r str,
    },
    /// It would count for a limit that a caller brings.
    Caller,
    Lockout,
    Denials,
    Strikes,
}

#[derive(Clone, Debug)]
pub struct KeyCounter<'r> {
    pub kind: CounterKind<'r>,
    /// Names the counter and its limit. After [`Decider::read`], its outcome has the count.
    pub ask: Ask,
}

impl KeyCounter<'_> {
    /// An ask that has no say in the others' fate, and waits for the store whatever the limit allows.
    fn asking(&self, cost: u64, charge: Charge) -> Ask {
        let limit = Limit { overshoot: Overshoot::default(), ..self.ask.limit };
        Ask::new(self.ask.name.clone(), limit, cost, charge, Role::Advisory)
    }
}

impl Decider {
    /// Every counter that a descriptor can be counted in.
    pub fn counters_of<'r>(&self, domain: &'r Domain, entries: &[Entry]) -> Vec<KeyCounter<'r>> {
        let mut counters = self.counters_in_force(domain, entries);
        let mut add = |kind, name: &CounterName, limit: Limit| {
            let is_it = |ask: &Ask| ask.name == *name && ask.limit.window.shares_counter_with(&limit.window);
            if !counters.iter().any(|counter| is_it(&counter.ask)) {
                counters
                    .push(KeyCounter { kind, ask: Ask::new(name.clone(), limit, 0, Charge::Never, Role::Advisory) });
            }
        };
        if let Some(found) = domain.find(entries) {
            for limit in &found.rule.limits {
                add(CounterKind::Dormant, &limit.counter(&found.counter), limit.limit_for(entries).limit);
            }
            if let Some(penalty) = &found.rule.penalty {
                let lockout = penalty::lockout_check(&found.counter, penalty);
                add(CounterKind::Lockout, &lockout.name, lockout.limit);
                let denials = penalty::denials(&found.counter, penalty, 0, Charge::Never);
                add(CounterKind::Denials, &denials.name, denials.limit);
                let strikes = penalty::strikes(&found.counter, penalty, 0, Charge::Never);
                add(CounterKind::Strikes, &strikes.name, strikes.limit);
            }
        }
        let name = CounterName::literal(&domain.name, entries);
        for seconds in Unit::ALL.into_iter().filter_map(|unit| unit.times(1)) {
            // The caller's limit is unknown. Under a limit of zero, no lease is taken on a guess.
            add(CounterKind::Caller, &name, Limit::new(0, Window::Fixed { seconds }));
        }
        counters
    }

    fn counters_in_force<'r>(&self, domain: &'r Domain, entries: &[Entry]) -> Vec<KeyCounter<'r>> {
        let counter = |(ask, purpose)| {
            let kind = match purpose {
                Purpose::Limit(label) => CounterKind::Limit(label),
                Purpose::Soft { name, .. } => CounterKind::Soft { name },
                Purpose::Lockout => CounterKind::Lockout,
                Purpose::Unmatched => return None,
            };
            Some(KeyCounter { kind, ask })
        };
        self.plan_peek(domain, entries.to_vec()).into_iter().flatten().filter_map(counter).collect()
    }

    /// Makes this replica read the counters from the store again.
    pub fn outdate(&self, counters: &[KeyCounter<'_>]) {
        let now = self.clock.now();
        counters.iter().for_each(|counter| self.limiter.outdate(&counter.ask, now));
    }

    /// Fills in the counts. False if the store did not answer, and they are this replica's view.
    pub async fn read(&self, counters: &mut [KeyCounter<'_>]) -> bool {
        self.outdate(counters);
        let asks = self.ask_each(counters, 0, Charge::Never).await;
        counters.iter_mut().zip(asks).for_each(|(counter, ask)| counter.ask.outcome = ask.outcome);
        !counters.iter().any(|counter| counter.ask.outcome.degraded)
    }

    /// Empties the counters. False if the store has yet to hear of it.
    pub async fn clear(&self, counters: &mut [KeyCounter<'_>]) -> bool {
        self.ask_each(counters, MAX_COUNT, Charge::Refund { charged_at: None }).await;
        // A refund does not say whether the store answered. A read that queues behind it does.
        self.read(counters).await
    }

    async fn ask_each(&self, counters: &[KeyCounter<'_>], cost: u64, charge: Charge) -> Vec<Ask> {
        self.resolve_patiently(counters.iter().map(|counter| counter.asking(cost, charge)).collect()).await
    }
}
