//! What is known of each replica, and which one gets the next call.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::watch;
use tracing::{info, warn};

use super::link::Link;

pub(super) enum State {
    /// On a first try, which calls wait for if they have nowhere else to go.
    Connecting,
    Up(Arc<Link>, Standing),
    /// The last try failed, for this reason. Calls do not wait for the next.
    Down(String),
}

/// Best first. Calls go to the replicas with the best standing that any has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Serving,
    /// It answers, but fails its health check, as it does before it stops.
    Unhealthy,
    /// A call has had trouble since its last probe.
    Doubted,
}

#[derive(Default)]
pub(super) struct Roster {
    view: watch::Sender<View>,
    turns: AtomicUsize,
    seats_given: AtomicUsize,
}

#[derive(Default)]
struct View {
    /// By seat, since an address can come back before its last task has ended.
    replicas: BTreeMap<usize, (SocketAddr, State)>,
    lookup_failure: Option<String>,
    /// The connections with the best standing.
    best: Vec<Arc<Link>>,
}

impl Roster {
    pub fn pick(&self) -> Option<Arc<Link>> {
        self.pick_from(&self.view.borrow().best)
    }

    /// In turn, but passing over a replica for a less busy one, so that a slow replica gets fewer calls.
    fn pick_from(&self, links: &[Arc<Link>]) -> Option<Arc<Link>> {
        if links.len() < 2 {
            return links.first().cloned();
        }
        let turn = self.turns.fetch_add(1, Relaxed) % links.len();
        let other = (turn + fastrand::usize(1..links.len())) % links.len();
        // Each call in flight holds one reference.
        [&links[turn], &links[other]].into_iter().min_by_key(|link| Arc::strong_count(link)).cloned()
    }

    /// Waits for a connection while one may be on its way, and otherwise says why there is none.
    pub async fn wait(&self) -> Result<Arc<Link>, Outage> {
        let mut changes = self.view.subscribe();
        loop {
            let found = {
                let view = changes.borrow_and_update();
                self.pick_from(&view.best).map(Ok).or_else(|| view.outage().map(Err))
            };
            match found {
                Some(found) => return found,
                None => changes.changed().await.map_err(|error| (None, error.to_string()))?,
            }
        }
    }

    /// Prefers other replicas until this one has answered a probe.
    pub fn doubt(&self, link: &Arc<Link>) {
        self.demote(link, State::Up(Arc::clone(link), Standing::Doubted));
    }

    /// Stops using a connection that takes no more calls.
    pub fn withdraw(&self, link: &Arc<Link>) {
        self.demote(link, State::Connecting);
    }

    fn demote(&self, link: &Arc<Link>, to: State) {
        self.change(|view| {
            let mut states = view.replicas.values_mut().map(|(_, state)| state);
            if let Some(state) = states.find(|state| matches!(state, State::Up(own, _) if Arc::ptr_eq(own, link))) {
                *state = to;
            }
        });
        link.trouble.notify_one();
    }

    pub fn set_lookup_failure(&self, failure: Option<String>) {
        self.change(|view| view.lookup_failure = failure);
    }

    pub fn seat(self: &Arc<Self>, address: SocketAddr) -> Seat {
        let seat = Seat { roster: Arc::clone(self), number: self.seats_given.fetch_add(1, Relaxed), address };
        seat.set(State::Connecting);
        seat
    }

    fn change<T>(&self, edit: impl FnOnce(&mut View) -> T) -> Option<T> {
        let mut result = None;
        self.view.send_modify(|view| {
            result = Some(edit(view));
            let up = view.replicas.values().filter_map(|(_, state)| match state {
                State::Up(link, standing) => Some((link, standing)),
                State::Connecting | State::Down(_) => None,
            });
            let best = up.clone().map(|(_, standing)| standing).min();
            view.best = up.filter(|&(_, standing)| Some(standing) == best).map(|(link, _)| Arc::clone(link)).collect();
        });
        result
    }
}

/// A reason, with the replica that gave it.
type Outage = (Option<SocketAddr>, String);

impl View {
    /// Why there is no connection, if none is on its way either.
    fn outage(&self) -> Option<Outage> {
        let mut first = None;
        for (address, state) in self.replicas.values() {
            let State::Down(reason) = state else { return None };
            first.get_or_insert((address, reason));
        }
        let down = first.map(|(address, reason)| (Some(*address), reason.clone()));
        down.or_else(|| Some((None, self.lookup_failure.clone()?)))
    }
}

/// A replica's place in the roster, for as long as its task runs.
pub(super) struct Seat {
    roster: Arc<Roster>,
    number: usize,
    pub address: SocketAddr,
}

impl Seat {
    pub fn set(&self, state: State) {
        let reason = if let State::Down(reason) = &state { Some(reason.clone()) } else { None };
        let changed = self.roster.change(|view| {
            let before = view.replicas.insert(self.number, (self.address, state));
            (matches!(before, Some((_, State::Down(_)))), view.outage().is_some())
        });
        let replica = self.address;
        match (reason, changed) {
            (Some(reason), Some((false, true))) => warn!(%replica, reason, "no rate-limit replica can be reached"),
            (Some(reason), Some((false, false))) => info!(%replica, reason, "a rate-limit replica is down"),
            (None, Some((true, _))) => info!(%replica, "a rate-limit replica is back"),
            _ => {}
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.roster.change(|view| view.replicas.remove(&self.number));
    }
}
