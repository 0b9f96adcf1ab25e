//! Several replicas at once.

use crate::{Ration, eventually};

#[track_caller]
pub fn wait_until_up(fleet: &[Ration]) {
    eventually("every replica reaches Redis", || fleet.iter().all(Ration::reaches_store));
}

#[track_caller]
pub fn wait_until_down(fleet: &[Ration]) {
    eventually("every replica's breaker is open", || !fleet.iter().any(Ration::reaches_store));
}

/// A number from `/stats`, summed over the replicas.
pub fn sum(fleet: &[Ration], stat: &str) -> u64 {
    fleet.iter().map(|ration| ration.stat(stat)).sum()
}

/// Ends each replica in good order, which returns its credit.
pub fn retire(fleet: &mut [Ration]) {
    fleet.iter_mut().for_each(|ration| assert!(ration.terminate().success()));
}
