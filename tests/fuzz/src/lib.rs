//! A replica without Redis or ports, for the fuzz targets to call.

use std::sync::{Arc, LazyLock};

use clap::Parser;
use ration_server::api::Api;
use ration_server::clock::Clock;
use ration_server::decision::Decider;
use ration_server::limiter::Limiter;
use ration_server::reload::Installer;
use ration_server::rules::{Files, Options, Rules};
use ration_server::settings::Settings;
use ration_server::telemetry::Telemetry;
use tokio::runtime::{Builder, Runtime};

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    settings: Settings,
}

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

/// Its counters last from one input to the next, in memory small enough to fill.
pub static API: LazyLock<Arc<Api>> = LazyLock::new(|| {
    let flags = ["fuzz", "--counter-memory=1MiB", "--response-dynamic-metadata", "--limit-response-headers-enabled"];
    let Arguments { settings } = Arguments::parse_from(flags);
    let limiter = Limiter::new(settings.counting.limiter(0));
    let decider = Arc::new(Decider::new(limiter, Clock::from_wall_clock(), settings.counting.decider()));
    let telemetry = RUNTIME.block_on(Telemetry::start(&settings, &decider, &Default::default())).unwrap();
    let files = Files::single("rules.yaml", include_str!("../rules.yaml"));
    let (rules, warnings) = Rules::compile(&files, &Options::default()).unwrap();
    Installer { decider: Arc::clone(&decider), telemetry: Arc::clone(&telemetry) }.install(rules, &warnings, "fuzz");
    Arc::new(Api { decider, telemetry, health: Default::default(), envoy: settings.answers.envoy() })
});
