//! Turns the decided asks into a status for each descriptor.

use super::answer::{Binding, Label, Status, Verdict};
use super::plan::{Plan, Purpose};
use crate::limiter::{Ask, Micros};

impl Plan<'_> {
    pub fn read_outcomes(&mut self) {
        for (ask, &(index, purpose)) in self.asks.iter().zip(&self.purposes) {
            let status = &mut self.statuses[index];
            match purpose {
                Purpose::Soft { header, name } if !ask.fits() => status.soft_limits_passed.push((header, name)),
                Purpose::Soft { .. } => {}
                Purpose::Limit(label) => status.bind(ask, label),
                Purpose::Lockout if !ask.fits() => status.lock_out(ask.outcome.retry_at),
                Purpose::Lockout => {}
                Purpose::Unmatched => status.verdict = Verdict::Over,
            }
        }
    }
}

impl<'r> Status<'r> {
    /// Takes in one more of the descriptor's limits.
    fn bind(&mut self, ask: &Ask, label: Label<'r>) {
        let outcome = &ask.outcome;
        let mut binding = Binding {
            label,
            max: ask.limit.max,
            used: outcome.used,
            charged: ask.charged(),
            remaining: ask.remaining(),
            reset_at: outcome.reset_at,
            retry_at: outcome.retry_at,
            locked_out: false,
            degraded: outcome.degraded,
            found_no_room: outcome.found_no_room,
        };
        if let Some(before) = self.binding {
            let wait = |binding: &Binding<'_>| binding.retry_at.unwrap_or(Micros::MAX);
            let takes_over = match (self.verdict, ask.fits()) {
                (Verdict::Within, true) => binding.remaining < before.remaining,
                (Verdict::Within, false) => true,
                (_, fits) => !fits && wait(&binding) > wait(&before),
            };
            let retry_at = binding.retry_at.zip(before.retry_at).map(|(a, b)| a.max(b));
            let degraded = binding.degraded || before.degraded;
            let found_no_room = binding.found_no_room || before.found_no_room;
            binding = Binding { retry_at, degraded, found_no_room, ..if takes_over { binding } else { before } };
        }
        self.binding = Some(binding);
        if !ask.fits() {
            self.deny();
        }
    }

    pub(super) fn lock_out(&mut self, until: Option<Micros>) {
        self.deny();
        if let Some(binding) = &mut self.binding {
            binding.retry_at = binding.retry_at.zip(until).map(|(a, b)| a.max(b));
            binding.reset_at = binding.reset_at.max(until.unwrap_or(0));
            (binding.remaining, binding.locked_out) = (0, true);
        }
    }

    fn deny(&mut self) {
        self.verdict = if self.rule.is_some_and(|rule| rule.shadow) { Verdict::OverInShadow } else { Verdict::Over };
    }
}
