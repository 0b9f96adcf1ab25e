//! Logs, as text or JSON lines on standard error.

mod hash;
mod line;
mod queue;

use std::io::stderr;
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber, warn};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry};

use super::denials;
use crate::log_target::{AUDIT, LIFECYCLE};
pub use hash::HashKey;
use queue::Queue;

/// How long an exit waits for a reader of the log.
const FLUSH_TIME: Duration = Duration::from_secs(1);

static QUEUE: Queue = Queue::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn init(
    level: LevelFilter,
    format: Format,
    spans: Option<Box<dyn Layer<Registry> + Send + Sync>>,
) -> std::io::Result<()> {
    let lifecycle = if level == LevelFilter::WARN { LevelFilter::INFO } else { level };
    let filter = filter_fn(move |event| {
        let most = match event.target() {
            LIFECYCLE => lifecycle,
            AUDIT => LevelFilter::INFO,
            denials::TARGET => LevelFilter::WARN,
            ours if ours.starts_with("ration") => level,
            // The exporters' failures are logged once, where the SDK would log them at every attempt.
            theirs if theirs.starts_with("opentelemetry") && level < LevelFilter::DEBUG => LevelFilter::OFF,
            // Libraries log every frame below this, and people do run at `debug` in production.
            _ => level.min(LevelFilter::WARN),
        };
        event.is_event() && *event.level() <= most
    });
    let lines = Lines(format).with_filter(filter.with_max_level_hint(level.max(LevelFilter::INFO)));
    tracing_subscriber::registry().with(spans).with(lines).init();
    std::thread::Builder::new().name("log".into()).spawn(write).map(drop)
}

fn write() {
    let mut reported = 0;
    loop {
        QUEUE.write_to(&mut stderr());
        let total = QUEUE.dropped();
        if total > reported {
            warn!(dropped = total - reported, "log lines were lost, because standard error was not read in time");
            reported = total;
        }
    }
}

/// How many lines have been lost to a slow reader.
pub fn dropped() -> u64 {
    QUEUE.dropped()
}

/// Waits, briefly, until all that has been logged is written.
pub fn flush() {
    QUEUE.wait_until_written(FLUSH_TIME);
}

struct Lines(Format);

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut time = String::new();
        // Writing to a string cannot fail.
        let _ = SystemTime.format_time(&mut Writer::new(&mut time));
        QUEUE.push(&line::spell(event, self.0, &time));
    }
}
