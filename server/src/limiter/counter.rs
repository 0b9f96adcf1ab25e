//! One counter on one replica: its view of the store, its credit and its debt.

mod inspect;
mod judge;
mod report;

use super::ask::{Ask, Hold, Outcome, Source};
use super::batch::{Change, ChangeKind, Generation};
use super::budget::RefreshBudget;
use super::lane::{Lane, Visit};
use super::lease::{Demand, Moment};
use super::ledger::Ledger;
use super::table::Id;
use super::{MAX_COUNT, Micros, SECOND, Tally, Window};

/// A view younger than this answers a read.
const FRESH_VIEW: Micros = SECOND / 10;
/// A view older than this does not deny by itself.
const STALE_VIEW: Micros = SECOND;

/// Everything outside a counter that its steps depend on.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub id: Id,
    pub now: Micros,
    pub replicas: u32,
    /// None when there is no store.
    pub lane: Option<&'a Lane>,
    pub budget: &'a RefreshBudget,
}

#[derive(Debug)]
pub(super) struct Counter {
    name: Box<[u8]>,
    /// The last view of the store, with this replica's unconfirmed changes applied.
    tally: Tally,
    ledger: Option<Box<Ledger>>,
    /// The window and limit of the last ask, for work in the background.
    window: Window,
    max: u32,
    generation: Generation,
    viewed: Moment,
    demand: Demand,
    /// The lane's epoch when the store last held this count.
    epoch: u8,
    /// Zero while the last ask would fit again. After that it rises with each refresh, to slow them.
    strain: u8,
    visit: Visit,
    in_flight: bool,
}

impl Counter {
    pub fn new(ask: &Ask, scene: Scene<'_>) -> Self {
        Self {
            name: ask.name.as_bytes().into(),
            tally: Tally::default(),
            ledger: None,
            window: ask.limit.window,
            max: ask.limit.max,
            generation: 0,
            viewed: Moment::long_before(scene.now),
            demand: Demand::none(scene.now),
            epoch: scene.lane.map_or(0, Lane::epoch),
            strain: 0,
            visit: Visit::NotDue,
            in_flight: false,
        }
    }

    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn heap_size(&self) -> usize {
        let ledger = self.ledger.as_ref().map_or(0, |ledger| ledger.heap_size());
        size_of::<Self>() + self.name.len().next_multiple_of(16) + self.tally.heap_size() + ledger
    }

    /// The fleet's count, as far as this replica knows.
    pub fn used(&self) -> u64 {
        self.tally.total().saturating_sub(self.credit())
    }

    /// The part of its limit that the counter has used: 1 or more when it is turning calls away.
    pub fn fullness(&self) -> f32 {
        let used = self.used() as f32 / self.max.max(1) as f32;
        if self.strain > 0 && used > 0.0 { used.max(1.0) } else { used }
    }

    fn credit(&self) -> u64 {
        self.ledger.as_ref().map_or(0, |ledger| ledger.credit)
    }

    fn ledger(&mut self) -> &mut Ledger {
        self.ledger.get_or_insert_default()
    }

    fn slot(&self) -> Micros {
        self.tally.newest_slot(&self.window)
    }

    /// A bucket's debt stops at twice its capacity, so that one huge report cannot block it for ever.
    fn cap(&self) -> u64 {
        if matches!(self.window, Window::Bucket { .. }) { 2 * u64::from(self.max) } else { MAX_COUNT }
    }

    /// Brings the counter to the present, under the limit that `ask` brings.
    pub fn meet(&mut self, ask: &Ask, scene: Scene<'_>) {
        (self.window, self.max) = (ask.limit.window, ask.limit.max);
        self.age(scene);
    }

    pub fn age(&mut self, scene: Scene<'_>) {
        let slot = self.slot();
        self.age_tally(scene);
        self.leave(slot, scene);
    }

    fn age_tally(&mut self, Scene { now, lane, .. }: Scene<'_>) {
        match lane {
            // Only a store's clock can step back.
            Some(_) => self.tally.follow(&self.window, self.window.slot(now).0, now),
            None => self.tally.age(&self.window, now),
        }
    }

    /// Drops what belonged to `slot` and earlier ones, as far as they have ended.
    fn leave(&mut self, slot: Micros, scene: Scene<'_>) {
        let turned = slot != self.slot();
        let Some(ledger) = &mut self.ledger else { return };
        if let Window::Bucket { .. } = self.window {
            // Debt that the bucket has since refilled is owed no longer.
            for charge in ledger.pending.iter_mut().filter(|change| change.kind == ChangeKind::Charge) {
                charge.count = charge.count.min(self.tally.total());
            }
        } else if turned {
            ledger.pending.retain(|change| self.tally.slots_back(&self.window, change.slot).is_some());
            ledger.debt_in_flight = 0;
            self.return_credit(slot, Visit::Later, scene);
        }
    }

    fn return_credit(&mut self, slot: Micros, visit: Visit, scene: Scene<'_>) {
        if self.credit() > 0 {
            let count = std::mem::take(&mut self.ledger().credit);
            self.record(Change { kind: ChangeKind::Return(self.generation), slot, count }, visit, scene);
        }
    }

    /// Applies a change here at once, and to the store when `visit` says.
    /// Returns how much unsent debt it cancelled.
    fn record(&mut self, change: Change, visit: Visit, scene: Scene<'_>) -> u64 {
        let is_live = self.tally.slots_back(&self.window, change.slot).is_some();
        self.apply(change);
        if scene.lane.is_none() || !is_live {
            return 0;
        }
        self.schedule(visit, scene);
        self.ledger().push(change)
    }

    fn apply(&mut self, Change { kind, slot, count }: Change) {
        match kind {
            ChangeKind::Charge => drop(self.tally.add(&self.window, slot, count, self.cap())),
            ChangeKind::Return(generation) if generation != self.generation => {}
            ChangeKind::Refund | ChangeKind::Return(_) => self.tally.remove(&self.window, slot, count),
            ChangeKind::Restore(_) => {}
        }
    }

    /// Queues the counter for the store. If the queue is full, the sweep finds it later.
    fn schedule(&mut self, visit: Visit, scene: Scene<'_>) {
        if visit > self.visit && scene.lane.is_some_and(|lane| lane.push_counter(scene.id, visit)) {
            self.visit = visit;
        }
    }

    /// Counts an ask's cost without the store's consent.
    pub fn charge(&mut self, ask: &mut Ask, source: Source, scene: Scene<'_>) {
        // The other replicas must hear at once of a charge that fills the counter.
        let fills = self.used() <= ask.max() && self.used() + ask.cost >= ask.max();
        let visit = if fills || self.viewed.age(scene.now) >= FRESH_VIEW { Visit::Now } else { Visit::Later };
        let slot = self.slot();
        let amount = ask.cost.min(self.cap().saturating_sub(self.tally.total()));
        self.record(Change { kind: ChangeKind::Charge, slot, count: amount }, visit, scene);
        ask.hold = Some(Hold { source, slot, amount });
    }

    /// Gives back what was held for a request that does not pay.
    pub fn release(&mut self, Hold { source, slot, amount }: Hold, scene: Scene<'_>) {
        let kind = match source {
            Source::Credit if slot == self.slot() => return self.ledger().credit += amount,
            Source::Credit | Source::Grant => ChangeKind::Return(self.generation),
            Source::Debt | Source::Allowance | Source::Outage => ChangeKind::Refund,
        };
        let cancelled = self.record(Change { kind, slot, count: amount }, Visit::Now, scene);
        let Some(ledger) = &mut self.ledger else { return };
        match (source, &mut ledger.outage) {
            (Source::Allowance, _) => ledger.risked = ledger.risked.saturating_sub(amount),
            (Source::Outage, Some(share)) => share.give_back(slot, amount),
            // A late grant pays for what was admitted in its place.
            (Source::Grant, Some(share)) => share.give_back(slot, cancelled),
            _ => {}
        }
    }

    pub fn refund(&mut self, count: u64, charged_at: Option<Micros>, scene: Scene<'_>) {
        let slot = charged_at.map_or(self.slot(), |at| self.window.slot(at).0);
        if count >= self.used() {
            // Or the refund would empty the store of credit that is then still handed out.
            self.return_credit(self.slot(), Visit::Now, scene);
        }
        self.record(Change { kind: ChangeKind::Refund, slot, count }, Visit::Now, scene);
        if let Some(share) = self.ledger.as_mut().and_then(|ledger| ledger.outage.as_mut()) {
            share.give_back(slot, count);
        }
    }

    /// When the count will be down to `most`, unless it is already.
    pub fn has_room_at(&self, most: u64) -> Option<Micros> {
        (self.used() > most).then(|| self.tally.falls_by(&self.window, self.used() - most))
    }

    /// Writes the counter's figures into an ask, leaving out `later` hits that came after it.
    pub fn describe(&mut self, ask: &mut Ask, later: u64, now: Micros) {
        let used = self.used().saturating_sub(later);
        let reset_at = self.tally.falls_by(&self.window, self.tally.total()).max(now);
        let excess = if ask.is_refund() { 0 } else { (self.used() + ask.cost).saturating_sub(ask.max()) };
        self.strain = if excess > 0 && ask.cost <= ask.max() { self.strain.max(1) } else { 0 };
        let retry_at = match excess {
            1.. if ask.cost > ask.max() => None,
            // Something besides the count stood in the way, such as the same descriptor sent twice.
            0 if !ask.fits() => Some(reset_at),
            0 => Some(now),
            excess => Some(self.tally.falls_by(&self.window, excess)),
        };
        ask.outcome = Outcome { used, at: now, reset_at, retry_at, ..ask.outcome };
    }
}
