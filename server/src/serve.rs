//! Puts the server together, runs it, and takes it apart in order.

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::api::health::Health;
use crate::api::listener::{BindError, Listener, Shutdown};
use crate::api::{self, Api};
use crate::clock::Clock;
use crate::decision::Decider;
use crate::limiter::Limiter;
use crate::reload::Reloader;
use crate::rules::{self, ConfigError, Rules};
use crate::settings::{RedisSettingError, Settings};
use crate::sync::{Background, StoreError, Target};
use crate::telemetry::{LIFECYCLE, logs};

/// After the drain delay, how long connections get to finish, and then Redis to take what is owed.
const FINISH_TIME: Duration = Duration::from_secs(3);
const SETTLE_TIME: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    RedisSetting(#[from] RedisSettingError),
    #[error("cannot use Redis: {0}")]
    Store(#[from] StoreError),
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error("cannot describe the gRPC services: {0}")]
    Reflection(#[from] tonic_reflection::server::Error),
    #[error("cannot start: {0}")]
    System(#[from] std::io::Error),
}

/// Serves until a signal says to stop.
pub fn run(settings: &Settings) -> Result<(), ServeError> {
    logs::init(settings.logging.log_level, settings.logging.log_format);
    // With one core, handing work between threads is pure cost.
    let mut builder = match std::thread::available_parallelism()?.get() {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let served = runtime.block_on(serve(settings));
    // Freeing millions of counters one by one would only delay the exit.
    std::mem::forget(runtime);
    served
}

async fn serve(settings: &Settings) -> Result<(), ServeError> {
    let mut signals = Signals::listen()?;
    let target = settings.redis.target(settings.counting.max_wait)?;
    let limiter = Limiter::new(settings.counting.limiter(target.as_ref().map_or(0, Target::lanes)));
    let decider = Arc::new(Decider::new(limiter, Clock::from_wall_clock(), settings.counting.decider()));
    load_rules(settings, &decider)?;
    if target.is_none() {
        warn!("no Redis is configured: counts belong to this process alone, and end with it");
    }
    let Decider { limiter, clock, board, .. } = &*decider;
    let background = Background::start(target, Arc::clone(limiter), Arc::clone(clock), Arc::clone(board)).await?;

    let health = Health {
        needs_rules: settings.config.healthy_with_at_least_one_config_loaded,
        needs_store: settings.redis.redis_health_check_active_connection,
        ..Health::default()
    };
    let api = Arc::new(Api { decider, health, envoy: settings.answers.envoy() });
    let is_healthy = api.report_health().await;
    let shutdown = Shutdown::default();
    listen(settings, &api, &shutdown).await?;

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
    if timeout(FINISH_TIME, shutdown.tasks.wait()).await.is_err() {
        warn!("closing connections that did not finish in time");
    }
    background.stop(SETTLE_TIME).await;
    Ok(())
}

fn load_rules(settings: &Settings, decider: &Arc<Decider>) -> Result<(), ServeError> {
    let source = settings.config.source();
    let is_absent = !source.path.exists();
    let options = rules::Options {
        merge_domains: settings.config.merge_domain_config,
        overshoot: settings.counting.max_overshoot,
        on_store_failure: settings.counting.on_store_failure,
    };
    let mut reloader = Reloader::new(source, options, Arc::clone(decider));
    match reloader.load() {
        Err(_) if is_absent && !settings.config.is_given() => {
            warn!("no rules are configured, so nothing is limited; give them with --config PATH");
            decider.replace_rules(Rules::default());
        }
        Err(error) if is_absent && settings.config.force_start_without_initial_config => {
            warn!("waiting for rules: {error}")
        }
        loaded => loaded?,
    }
    Ok(reloader.watch()?)
}

async fn listen(settings: &Settings, api: &Arc<Api>, shutdown: &Shutdown) -> Result<(), ServeError> {
    let listeners = &settings.listeners;
    let grpc = Listener::bind("gRPC", &listeners.grpc_host, listeners.grpc_port).await?;
    let http = Listener::bind("HTTP", &listeners.host, listeners.port).await?;
    match Listener::bind("the debug pages", &listeners.debug_host, listeners.debug_port).await {
        Ok(debug) => api::http::serve(debug, api::debug::routes(Arc::clone(api)), shutdown),
        Err(error) => warn!("{error}"),
    }
    info!(target: LIFECYCLE, grpc = %grpc.address, http = %http.address, "listening");
    api::grpc::serve(grpc, Arc::clone(api), listeners.grpc(), shutdown)?;
    api::http::serve(http, api::http::routes(Arc::clone(api)), shutdown);
    Ok(())
}

struct Signals {
    terminate: Signal,
    hangup: Signal,
    interrupt: Signal,
}

impl Signals {
    fn listen() -> std::io::Result<Self> {
        let (terminate, hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        Ok(Self { terminate, hangup, interrupt: signal(SignalKind::interrupt())? })
    }

    /// Waits for a signal to stop, and says whether it asks for a drain. Ctrl-C does not.
    async fn next(&mut self) -> bool {
        tokio::select! {
            _ = self.terminate.recv() => true,
            _ = self.hangup.recv() => true,
            _ = self.interrupt.recv() => false,
        }
    }
}
