//! How many connections a listener keeps, and which one gives way when it is full.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::task::JoinHandle;

pub(super) const AGEING_INTERVAL: Duration = Duration::from_secs(1);
/// A connection that has made a request since the ageing before last keeps its seat.
const IDLE: u32 = 2;
/// Where a new connection starts, so that those which never made a request go first.
const NEVER_USED: u32 = 1 << 31;

/// How many files the process may open, once its limit is raised as far as it is allowed to be.
pub fn open_file_limit() -> usize {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        rlimit::increase_nofile_limit(u64::MAX).or_else(|_| rlimit::Resource::NOFILE.get_soft()).unwrap_or(1024)
    });
    usize::try_from(*LIMIT).unwrap_or(usize::MAX)
}

/// A connection's place. It counts the intervals since the last request, so a request reads no clock.
#[derive(Clone)]
pub struct Seat(Arc<AtomicU32>);

impl Seat {
    pub fn mark_used(&self) {
        self.0.store(0, Relaxed);
    }

    fn idleness(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

pub(super) struct Seats {
    /// Oldest first.
    taken: Vec<(Seat, JoinHandle<()>)>,
    capacity: usize,
    /// Connections closed or refused since the last ageing.
    shed: usize,
}

impl Seats {
    pub fn new(capacity: usize) -> Self {
        Self { taken: Vec::new(), capacity, shed: 0 }
    }

    /// Starts a connection, in the place of the idlest if need be. If all are busy, drops `start`.
    pub async fn admit(&mut self, start: impl FnOnce(Seat) -> JoinHandle<()>) {
        if self.taken.len() >= self.capacity {
            self.free_finished();
        }
        if self.taken.len() >= self.capacity {
            self.shed += 1;
            let idleness = self.taken.iter().map(|(seat, _)| seat.idleness()).enumerate();
            let idlest = idleness.rev().max_by_key(|&(_, idleness)| idleness);
            let Some((at, IDLE..)) = idlest else { return };
            let (_, task) = self.taken.remove(at);
            task.abort();
            // Its file descriptor is free only once the task has ended.
            let _ = task.await;
        }
        let seat = Seat(Arc::new(NEVER_USED.into()));
        self.taken.push((seat.clone(), start(seat)));
    }

    /// Returns how many connections were shed in the interval that ends.
    pub fn age(&mut self) -> usize {
        self.free_finished();
        self.taken.iter().for_each(|(seat, _)| _ = seat.0.fetch_add(1, Relaxed));
        std::mem::take(&mut self.shed)
    }

    fn free_finished(&mut self) {
        self.taken.retain(|(_, task)| !task.is_finished());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn admit(seats: &mut Seats) -> Option<Seat> {
        let mut given = None;
        let start = |seat| {
            given = Some(seat);
            tokio::spawn(std::future::pending())
        };
        seats.admit(start).await;
        given
    }

    #[tokio::test]
    async fn the_unused_go_first_then_the_idle_and_never_the_busy() {
        let is_seated = |seat: &Seat| Arc::strong_count(&seat.0) > 1;
        let mut seats = Seats::new(2);
        let (idle, unused) = (admit(&mut seats).await.unwrap(), admit(&mut seats).await.unwrap());
        idle.mark_used();
        let busy = admit(&mut seats).await.unwrap();
        assert!(is_seated(&idle) && !is_seated(&unused));

        busy.mark_used();
        assert!(admit(&mut seats).await.is_none());

        assert_eq!([seats.age(), seats.age()], [2, 0]);
        busy.mark_used();
        assert!(admit(&mut seats).await.is_some());
        assert!(is_seated(&busy) && !is_seated(&idle));
    }
}
