//! Sends telemetry away from a thread of its own, where a slow receiver holds up no decision.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tracing::{info, warn};

use super::Telemetry;
use crate::log_target::LIFECYCLE;

pub type Failure = Box<dyn Error + Send + Sync>;

/// Made on first use, so a server that sends nothing has no such thread.
pub fn runtime() -> std::io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("telemetry").enable_all().build()?;
    Ok(RUNTIME.get_or_init(|| runtime))
}

/// A receiver of metrics.
pub trait Sink: Send + 'static {
    const NAME: &'static str;

    fn send(&mut self, telemetry: &Telemetry) -> impl Future<Output = Result<(), Failure>> + Send;
}

impl Telemetry {
    /// Sends to `sink` at intervals, and once more at the flush.
    pub(super) fn push<S: Sink>(self: &Arc<Self>, mut sink: S, every: Duration) -> std::io::Result<()> {
        let telemetry = Arc::clone(self);
        let task = async move {
            let (mut ticks, outage) = (interval_at(Instant::now() + every, every), Outage::new(S::NAME));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            let mut is_last = false;
            while !is_last {
                is_last = telemetry.pushers.signal.run_until_cancelled(ticks.tick()).await.is_none();
                outage.note(&sink.send(&telemetry).await);
            }
        };
        self.pushers.tasks.spawn_on(task, runtime()?.handle());
        Ok(())
    }
}

/// Logs a receiver's failure when it starts and when it ends, rather than at each attempt.
#[derive(Debug)]
pub struct Outage {
    what: &'static str,
    is_on: AtomicBool,
}

impl Outage {
    pub fn new(what: &'static str) -> Self {
        Self { what, is_on: false.into() }
    }

    pub fn note(&self, result: &Result<(), impl std::fmt::Display>) {
        match (result, self.is_on.swap(result.is_err(), Relaxed)) {
            (Err(error), false) => warn!("cannot send {}: {error}", self.what),
            (Ok(()), true) => info!(target: LIFECYCLE, "sending {} again", self.what),
            _ => {}
        }
    }
}
