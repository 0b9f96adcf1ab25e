//! What a reservation charged, counter by counter, so that settling it corrects just that.
//!
//! A receipt passes through the caller's hands. It only narrows what the rules plan for a request,
//! so a forged one can do nothing that a refund or a report cannot.

use std::hash::Hasher;

use super::plan::Plan;
use crate::limiter::{Ask, Charge, Micros, Refills};

#[derive(Clone, PartialEq, prost::Message)]
pub struct Line {
    #[prost(uint32, tag = "1")]
    descriptor: u32,
    #[prost(fixed64, tag = "2")]
    counter: u64,
    /// False for a limit that had no room but did not deny: in shadow, or in a quota group.
    #[prost(bool, tag = "3")]
    charged: bool,
    /// For a bucket: its count with the charge, and when that would have drained.
    #[prost(uint64, tag = "4")]
    used: u64,
    #[prost(uint64, tag = "5")]
    drained_at: Micros,
}

/// What a decision has to do with a receipt. Lines are in the order of their descriptors.
pub enum Receipt<'a> {
    None,
    Write(&'a mut Vec<Line>),
    Settle(&'a [Line]),
}

impl Receipt<'_> {
    /// Cuts a settlement down to what its reservation charged.
    pub(super) fn narrow(&self, plan: &mut Plan<'_>, now: Micros) {
        let Self::Settle(lines) = self else { return };
        for (ask, &(descriptor, _)) in plan.asks.iter_mut().zip(&plan.purposes) {
            let first = lines.partition_point(|line| (line.descriptor as usize) < descriptor);
            let counter = fingerprint(ask);
            let mut own = lines[first..].iter().take_while(|line| line.descriptor as usize == descriptor);
            ask.cost = match (own.find(|line| line.counter == counter), ask.charge) {
                (Some(Line { charged: false, .. }), _) => 0,
                (Some(line), Charge::Refund { .. }) => ask.cost.min(line.still_counted(ask, now)),
                // The limit is newer than the reservation. It has nothing to give back, but counts an excess.
                (None, Charge::Refund { .. }) => 0,
                _ => ask.cost,
            };
        }
    }

    pub(super) fn write(&mut self, plan: &Plan<'_>) {
        let Self::Write(lines) = self else { return };
        for (ask, &(descriptor, _)) in plan.asks.iter().zip(&plan.purposes) {
            if ask.charge != Charge::Never {
                let bucket = ask.limit.window.refills().map(|_| (ask.outcome.used, ask.outcome.reset_at));
                let (used, drained_at) = bucket.unwrap_or_default();
                let charged = ask.charged() || ask.cost == 0;
                lines.push(Line {
                    descriptor: descriptor as u32,
                    counter: fingerprint(ask),
                    charged,
                    used,
                    drained_at,
                });
            }
        }
    }
}

impl Line {
    /// A window drops a refund that comes after its end, but a bucket has no end: what it has
    /// refilled since must not come back a second time.
    fn still_counted(&self, ask: &Ask, now: Micros) -> u64 {
        let Some(Refills { period, steps, size }) = ask.limit.window.refills() else { return u64::MAX };
        let to_come = (u128::from(self.drained_at.saturating_sub(now)) * u128::from(steps)).div_ceil(period.into());
        let made = self.used.div_ceil(size).saturating_sub(to_come.try_into().unwrap_or(u64::MAX));
        self.used.saturating_sub(made.saturating_mul(size))
    }
}

/// Of the counter's key in the store, so that every replica agrees on it.
fn fingerprint(ask: &Ask) -> u64 {
    let mut hasher = siphasher::sip::SipHasher13::new();
    hasher.write(ask.name.as_bytes());
    hasher.write(format!(":{}", ask.limit.window).as_bytes());
    hasher.finish()
}
