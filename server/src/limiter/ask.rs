//! What a request wants from one counter, and what it got.

use super::table::Id;
use super::{CounterName, Limit, MAX_COUNT, Micros};

/// When an ask's cost is spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charge {
    /// Only says whether the cost would fit.
    Never,
    IfAllowed,
    /// Whenever the request is allowed, even if this ask did not fit.
    IfLetThrough,
    /// Also when this ask is itself over its limit.
    IfAllowedOrOver,
    Always,
    /// Gives the cost back, from the slot that holds the given time or else the newest.
    Refund {
        charged_at: Option<Micros>,
    },
}

/// What it means for the request when an ask does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The request is denied.
    Required,
    /// This member of the quota group is spent. The request is denied once every member is.
    Quota { member: usize },
    /// Nothing.
    Advisory,
}

#[derive(Clone, Debug)]
pub struct Ask {
    pub name: CounterName,
    pub limit: Limit,
    pub cost: u64,
    pub charge: Charge,
    pub role: Role,
    pub outcome: Outcome,
    pub(super) id: Id,
    pub(super) lane: usize,
    /// None until the replica or the store has said.
    pub(super) fits: Option<bool>,
    pub(super) hold: Option<Hold>,
}

/// An ask's counter as the decision left it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The count, with this ask's cost if it was charged.
    pub used: u64,
    /// The time of the decision.
    pub at: Micros,
    /// When the whole limit is available again.
    pub reset_at: Micros,
    /// When the same cost will fit, if nothing else is charged. None if it never can.
    pub retry_at: Option<Micros>,
    /// A failure policy decided, not the count.
    pub degraded: bool,
    /// That was for want of memory for the counter, not because the store did not answer.
    pub found_no_room: bool,
}

/// A cost set aside for an ask until its request is decided.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hold {
    pub source: Source,
    pub slot: Micros,
    pub amount: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// Counted here and now, and reported later if there is a store.
    Debt,
    /// Debt against the overshoot margin.
    Allowance,
    /// Debt against the outage allowance.
    Outage,
    Credit,
    /// Counted in the store for this very ask.
    Grant,
}

impl Ask {
    pub fn new(name: CounterName, limit: Limit, cost: u64, charge: Charge, role: Role) -> Self {
        Self {
            name,
            limit,
            cost: cost.min(MAX_COUNT),
            charge,
            role,
            outcome: Outcome::default(),
            id: Id::default(),
            lane: 0,
            fits: None,
            hold: None,
        }
    }

    /// Whether the limit had room for the cost. A refund always fits.
    pub fn fits(&self) -> bool {
        self.fits != Some(false)
    }

    /// Whether the cost stays counted.
    pub fn charged(&self) -> bool {
        self.hold.is_some()
    }

    pub fn remaining(&self) -> u32 {
        self.max().saturating_sub(self.outcome.used) as u32
    }

    pub(super) fn max(&self) -> u64 {
        self.limit.max.into()
    }

    pub(super) fn is_refund(&self) -> bool {
        matches!(self.charge, Charge::Refund { .. })
    }

    /// Whether the ask could spend anything.
    pub(super) fn spends(&self) -> bool {
        self.cost > 0 && self.charge != Charge::Never && !self.is_refund()
    }

    /// Whether to set the cost aside. A request that is `doomed` holds only what it must pay anyway.
    pub(super) fn holds(&self, doomed: bool) -> bool {
        self.spends() && (!doomed || self.charge == Charge::Always)
    }

    pub(super) fn is_read(&self) -> bool {
        !self.spends() && !self.is_refund()
    }

    pub(super) fn fits_beside(&self, used: u64) -> bool {
        self.is_refund() || used + self.cost <= self.max()
    }

    /// Whether the cost is to stay counted, given the request's verdict.
    pub(super) fn pays(&self, allowed: bool) -> bool {
        self.spends()
            && match self.charge {
                Charge::IfAllowed => allowed && self.fits(),
                Charge::IfLetThrough => allowed,
                Charge::IfAllowedOrOver => allowed || !self.fits(),
                _ => true,
            }
    }
}

/// Whether what is known of a request's asks already denies it. They come in order of member.
pub fn is_denied(asks: &[Ask]) -> bool {
    let (mut members, mut spent_members) = (0, 0);
    let (mut last, mut last_spent) = (None, None);
    for ask in asks {
        match ask.role {
            Role::Required if !ask.fits() => return true,
            Role::Quota { member } => {
                members += usize::from(last.replace(member) != Some(member));
                spent_members += usize::from(!ask.fits() && last_spent.replace(member) != Some(member));
            }
            _ => {}
        }
    }
    members > 0 && spent_members == members
}
