//! Replicas, a store and the unreliable links between them, on one seeded clock.

use std::task::{Context, Poll, Waker};

use fastrand::Rng;

use crate::limiter::model::ModelStore;
use crate::limiter::{Ask, Batch, Limiter, Micros, Options, Progress, Reply, SECOND, Ticket, is_denied};

pub const START: Micros = 1_800_000_000 * SECOND;
pub const STEP: Micros = 5000;
/// The silence after which a breaker opens, and after which a call stops waiting.
const PATIENCE: Micros = SECOND / 4;

/// A decided request.
pub struct Decided {
    pub replica: usize,
    /// By the replica's clock, which follows the store's.
    pub at: Micros,
    pub allowed: bool,
    pub asks: Vec<Ask>,
}

pub struct Fleet {
    pub rng: Rng,
    pub now: Micros,
    pub store: ModelStore,
    pub replicas: Vec<Replica>,
    pub decided: Vec<Decided>,
    /// The longest that any batch has been under way.
    pub longest_flight: Micros,
    /// How many batches the store has applied.
    pub batches: usize,
    /// Batches are delayed by up to this many steps each way, and sent again if either way is lost.
    pub max_delay: u64,
    pub loss_percent: u32,
    /// Calls and breakers give up on a silent store. Without this, faults only delay.
    pub impatient: bool,
    options: Options,
    /// Goes up when the store restarts empty.
    incarnation: u32,
}

pub struct Replica {
    pub limiter: Limiter,
    pub is_cut_off: bool,
    /// How far its clock is ahead of the store's.
    skew: i64,
    links: Vec<Link>,
    tickets: Vec<(Ticket, Micros)>,
}

#[derive(Default)]
struct Link {
    flight: Option<Flight>,
    /// The store's record of this link's last batch, which answers a repeat.
    record: Option<Reply>,
    /// The store's incarnation when it last answered.
    confirmed: Option<u32>,
    idle_since: Micros,
}

struct Flight {
    batch: Batch,
    sent: Micros,
    due: Micros,
    /// The store's time and its answer, on the way back. No reply means that it had lost data.
    answer: Option<(Micros, Option<Reply>)>,
}

impl Fleet {
    pub fn new(mut rng: Rng, replicas: usize, lanes: usize) -> Self {
        let options = Options {
            lanes,
            replicas: replicas as u32,
            memory: 1 << 20,
            seed: Some(rng.u64(..)),
            ..Options::default()
        };
        let mut fleet = Self {
            now: START + rng.u64(0..SECOND),
            rng,
            store: ModelStore::default(),
            replicas: Vec::new(),
            decided: Vec::new(),
            longest_flight: 0,
            batches: 0,
            max_delay: 0,
            loss_percent: 0,
            impatient: false,
            options,
            incarnation: 0,
        };
        fleet.replicas = (0..replicas).map(|_| fleet.start_replica()).collect();
        fleet
    }

    /// Its clock starts up to an hour out, and is set by the reply to its first, empty, batch.
    fn start_replica(&mut self) -> Replica {
        let first = || Flight { batch: Batch::default(), sent: self.now, due: self.now, answer: None };
        let links = (0..self.options.lanes).map(|_| Link { flight: Some(first()), ..Link::default() }).collect();
        let skew = self.rng.i64(1..3600) * SECOND as i64 * if self.rng.bool() { 1 } else { -1 };
        Replica { limiter: Limiter::new(self.options.clone()), is_cut_off: false, skew, links, tickets: Vec::new() }
    }

    /// Replaces a replica without warning. Its waiting calls are never answered.
    pub fn crash(&mut self, replica: usize) {
        self.replicas[replica] = self.start_replica();
    }

    pub fn restart_store_empty(&mut self) {
        self.store = ModelStore::default();
        self.incarnation += 1;
        self.replicas.iter_mut().flat_map(|replica| &mut replica.links).for_each(|link| link.record = None);
    }

    /// The replicas' clocks run on until they next hear from the store.
    pub fn step_store_clock_back(&mut self, by: Micros) {
        self.now -= by;
        for replica in &mut self.replicas {
            replica.skew += by as i64;
            replica.links.iter_mut().for_each(|link| link.idle_since = link.idle_since.saturating_sub(by));
            replica.links.iter_mut().filter_map(|link| link.flight.as_mut()).for_each(|flight| {
                (flight.sent, flight.due) = (flight.sent - by, flight.due - by);
            });
        }
    }

    pub fn offer(&mut self, replica: usize, asks: Vec<Ask>) {
        let now = self.replicas[replica].time(self.now);
        match self.replicas[replica].limiter.decide(asks, now) {
            Progress::Decided(asks) => self.record(replica, asks),
            Progress::Waiting(ticket) => self.replicas[replica].tickets.push((ticket, self.now)),
        }
    }

    fn record(&mut self, replica: usize, asks: Vec<Ask>) {
        let at = self.replicas[replica].time(self.now);
        self.decided.push(Decided { replica, at, allowed: !is_denied(&asks), asks });
    }

    pub fn run(&mut self, time: Micros) {
        (0..time / STEP).for_each(|_| self.step());
    }

    /// Heals every link, then stops every replica in good order.
    pub fn settle(&mut self) {
        self.loss_percent = 0;
        self.replicas.iter_mut().for_each(|replica| replica.is_cut_off = false);
        self.run(SECOND);
        self.replicas.iter().for_each(|replica| replica.limiter.close());
        self.run(SECOND / 2);
        for replica in &self.replicas {
            assert!(replica.tickets.is_empty(), "a call is still waiting");
            assert_eq!(replica.limiter.sweep(replica.time(self.now)).unsettled, 0, "a counter is still unsettled");
        }
    }

    pub fn step(&mut self) {
        self.now += STEP;
        let first = self.rng.usize(..self.replicas.len());
        for index in (first..self.replicas.len()).chain(0..first) {
            if (self.now / STEP).is_multiple_of(10) {
                let replica = &self.replicas[index];
                replica.limiter.sweep(replica.time(self.now));
                replica.limiter.tick();
            }
            for lane in 0..self.options.lanes {
                self.send(index, lane);
                self.carry(index, lane);
                self.carry(index, lane);
                self.collect(index);
            }
        }
    }

    fn delay(&mut self) -> Micros {
        self.rng.u64(0..=self.max_delay) * STEP
    }

    fn send(&mut self, index: usize, lane: usize) {
        let (due, replica) = (self.now + self.delay(), &mut self.replicas[index]);
        if replica.links[lane].flight.is_none() {
            let batch = replica.limiter.next_batch(lane, replica.time(self.now));
            let link = &mut replica.links[lane];
            if !batch.counters.is_empty() || self.now - link.idle_since > SECOND / 2 {
                (link.flight, link.record) = (Some(Flight { batch, sent: self.now, due, answer: None }), None);
            }
        }
    }

    /// Moves a flight on by one leg, if it is due.
    fn carry(&mut self, index: usize, lane: usize) {
        let (due, is_lost) = (self.now + self.delay(), self.rng.u32(0..100) < self.loss_percent);
        let replica = &mut self.replicas[index];
        let (local, link) = (replica.time(self.now), &mut replica.links[lane]);
        let Some(flight) = &mut link.flight else { return };
        if self.impatient && self.now - flight.sent >= PATIENCE {
            replica.limiter.handle_failure(lane, &flight.batch, local);
        }
        if flight.due > self.now {
            return;
        }
        flight.due = due;
        match flight.answer.take() {
            _ if is_lost || replica.is_cut_off => {}
            None if link.confirmed.is_some_and(|seen| seen != self.incarnation) => {
                flight.answer = Some((self.now, None))
            }
            None => {
                // No two batches are applied in the same microsecond.
                self.now += 1;
                self.batches += usize::from(link.record.is_none() && !flight.batch.counters.is_empty());
                let reply = link.record.get_or_insert_with(|| self.store.apply(&flight.batch, self.now));
                flight.answer = Some((self.now, Some(reply.clone())));
                link.confirmed = Some(self.incarnation);
            }
            Some((time, reply)) => {
                let Flight { batch, sent, .. } = link.flight.take().unwrap();
                link.idle_since = self.now;
                self.longest_flight = self.longest_flight.max(self.now - sent);
                if reply.is_none() {
                    link.confirmed = None;
                }
                if !(replica.time(sent)..=local).contains(&time) || replica.skew > 0 {
                    replica.skew = time as i64 - self.now as i64;
                }
                let local = replica.time(self.now);
                replica.limiter.handle_recovery(lane);
                match reply {
                    Some(reply) => replica.limiter.handle_reply(lane, batch, &reply, local),
                    None => replica.limiter.handle_loss(lane, batch, local),
                }
            }
        }
    }

    fn collect(&mut self, index: usize) {
        for (ticket, since) in std::mem::take(&mut self.replicas[index].tickets) {
            let replica = &mut self.replicas[index];
            let asks = match ticket.poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(asks) => asks,
                Poll::Pending if self.impatient && self.now - since >= PATIENCE => {
                    replica.limiter.give_up(ticket, replica.time(self.now))
                }
                Poll::Pending => {
                    replica.tickets.push((ticket, since));
                    continue;
                }
            };
            self.record(index, asks);
        }
    }
}

impl Replica {
    fn time(&self, now: Micros) -> Micros {
        now.saturating_add_signed(self.skew)
    }

    /// Whether its clock has been set, which a real replica waits for before it listens.
    pub fn is_ready(&self) -> bool {
        self.skew.unsigned_abs() < SECOND / 2
    }
}
