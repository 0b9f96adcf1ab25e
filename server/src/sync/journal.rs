//! Tells the operator of trouble with Redis once, however many lanes it touches.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{info, warn};

use super::StoreError;
use crate::log_target::LIFECYCLE;

/// The most causes that are logged for one outage.
const MAX_CAUSES: usize = 8;
const SAME_LOSS: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Journal(Mutex<State>);

#[derive(Default)]
struct State {
    failing_lanes: Vec<usize>,
    causes: Vec<String>,
    lost_at: Option<Instant>,
}

impl Journal {
    pub fn failed(&self, lane: usize, error: &StoreError) {
        let (mut state, cause) = (self.0.lock(), error.to_string());
        if !state.failing_lanes.contains(&lane) {
            state.failing_lanes.push(lane);
        }
        if state.causes.len() < MAX_CAUSES && !state.causes.contains(&cause) {
            warn!(%error, "Redis is unavailable; limiting on the outage allowance");
            state.causes.push(cause);
        }
    }

    pub fn recovered(&self, lane: usize) {
        let mut state = self.0.lock();
        state.failing_lanes.retain(|&failing| failing != lane);
        if state.failing_lanes.is_empty() && !std::mem::take(&mut state.causes).is_empty() {
            info!(target: LIFECYCLE, "Redis is available again");
        }
    }

    pub fn lost_data(&self) {
        let mut state = self.0.lock();
        if state.lost_at.is_none_or(|at| at.elapsed() > SAME_LOSS) {
            warn!("Redis has lost data; restoring the counts that this replica knows");
            state.lost_at = Some(Instant::now());
        }
    }
}
