//! Puts the server together, runs it, and takes it apart in order.

mod listen;
mod rules;
mod signals;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::admin::{self, AdminError};
use crate::api::Api;
use crate::api::health::Health;
use crate::clock::Clock;
use crate::decision::Decider;
use crate::limiter::Limiter;
use crate::listener::Shutdown;
use crate::log_target::LIFECYCLE;
use crate::reload::Installer;
use crate::settings::{RedisSettingError, Settings};
use crate::sync::{Background, StoreError, Target};
use crate::telemetry::{Telemetry, TelemetryError};
use signals::Signals;

/// After the drain delay, how long connections get to finish, and then Redis to take what is owed.
const FINISH_TIME: Duration = Duration::from_secs(3);
const SETTLE_TIME: Duration = Duration::from_secs(3);
/// How long connections get after Ctrl-C.
const HURRIED_FINISH_TIME: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(transparent)]
    Rules(#[from] rules::RulesError),
    #[error(transparent)]
    RedisSetting(#[from] RedisSettingError),
    #[error("cannot use Redis: {0}")]
    Store(#[from] StoreError),
    #[error(transparent)]
    Listen(#[from] listen::ListenError),
    #[error(transparent)]
    Telemetry(#[from] TelemetryError),
    #[error(transparent)]
    Admin(#[from] AdminError),
    #[error("cannot start: {0}")]
    System(#[from] std::io::Error),
}

/// Serves until a signal says to stop.
pub fn run(settings: &Settings) -> Result<(), ServeError> {
    // With one core, handing work between threads is pure cost.
    let mut builder = match std::thread::available_parallelism()?.get() {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let served = runtime.block_on(serve(settings));
    crate::telemetry::logs::flush();
    // Freeing millions of counters one by one would only delay the exit.
    std::mem::forget(runtime);
    served
}

async fn serve(settings: &Settings) -> Result<(), ServeError> {
    let mut signals = Signals::listen()?;
    let target = settings.redis.target(settings.counting.max_wait)?;
    let limiter = Limiter::new(settings.counting.limiter(target.as_ref().map_or(0, Target::lanes)));
    let decider = Arc::new(Decider::new(limiter, Clock::from_wall_clock(), settings.counting.decider()));
    let shutdown = Shutdown::default();
    let telemetry = Telemetry::start(settings, &decider, &shutdown).await?;
    crate::settings::log_ignored_variables();
    let installer = Installer { decider: Arc::clone(&decider), telemetry: Arc::clone(&telemetry) };
    tokio::select! {
        started = rules::start(settings, installer) => started?,
        _ = signals.next() => return Ok(()),
    }
    if target.is_none() {
        warn!("no Redis is configured: counts belong to this process alone, and end with it");
    }
    let Decider { limiter, clock, board, .. } = &*decider;
    let background =
        Background::start(target, Arc::clone(limiter), Arc::clone(clock), Arc::clone(board), Arc::clone(&telemetry))
            .await?;

    let health = Health {
        needs_rules: settings.config.healthy_with_at_least_one_config_loaded,
        needs_store: settings.redis.redis_health_check_active_connection,
        ..Health::default()
    };
    let api = Arc::new(Api { decider, telemetry, health, envoy: settings.answers.envoy() });
    let is_healthy = api.report_health().await;
    admin::start(settings, &api, background.counts(), &shutdown).await?;
    listen::start(settings, &api, &shutdown).await?;

    let drains = tokio::select! {
        drains = signals.next() => drains,
        () = api.watch_health(is_healthy) => false,
    };
    info!(target: LIFECYCLE, "shutting down");
    api.start_draining().await;
    if drains {
        // Callers go on sending until they hear that this replica is leaving. A second signal cuts this short.
        tokio::select! {
            () = sleep(settings.listeners.drain_delay) => {}
            _ = signals.next() => {}
        }
    }
    shutdown.signal.cancel();
    shutdown.tasks.close();
    let finish_time = if drains { FINISH_TIME } else { HURRIED_FINISH_TIME };
    if timeout(finish_time, shutdown.tasks.wait()).await.is_err() && drains {
        warn!("closing connections that did not finish in time");
    }
    tokio::join!(background.stop(SETTLE_TIME), api.telemetry.flush());
    Ok(())
}
