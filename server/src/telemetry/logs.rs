//! Logs, as text or JSON lines on standard error.

use std::io::{IsTerminal, stderr};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use super::LIFECYCLE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn init(level: LevelFilter, format: Format) {
    let lifecycle = if level == LevelFilter::WARN { LevelFilter::INFO } else { level };
    let filter = filter_fn(move |event| {
        *event.level()
            <= match event.target() {
                LIFECYCLE => lifecycle,
                ours if ours.starts_with("ration") => level,
                // Libraries log every frame below this, and people do run at `debug` in production.
                _ => level.min(LevelFilter::WARN),
            }
    });
    let lines = fmt::layer().with_writer(stderr).with_target(false);
    let lines = match format {
        Format::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines.with_filter(filter.with_max_level_hint(lifecycle))).init();
}
