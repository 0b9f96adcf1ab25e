//! Measures Ration against a bare tonic server and against its own promises. Linux only.

mod bare;
mod chart;
mod client;
mod configs;
mod cost;
mod cpu;
mod driver;
mod exactness;
mod keep_alive;
mod report;
mod rig;
mod scale;
mod scenarios;
mod stalls;
mod tunnel;

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use crate::report::Report;
use crate::rig::Rig;
use crate::scenarios::{CHECKS, COSTS};

/// Cargo runs a benchmark in its package's folder, wherever it was called from.
const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The bare server gets the same allocator as Ration.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Ration, and exits with 1 if it misses a target.
#[derive(Parser)]
struct Options {
    /// Scenarios or groups to run [default: all]
    names: Vec<String>,
    /// List the scenarios and their groups
    #[arg(long)]
    list: bool,
    /// Interleaved rounds, of which the median is reported
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Length of one sample
    #[arg(long, default_value = "1", value_parser = seconds)]
    seconds: Duration,
    /// Seconds of load on a new server before its first sample
    #[arg(long, default_value = "4", value_parser = seconds)]
    warm_up: Duration,
    /// Divide the large numbers of keys and rules by this, for a quick trial
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    shrink: u32,
    /// Draw the main ratios in this SVG file, named from the top of the repository
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Be the bare tonic server
    #[arg(long, hide = true)]
    bare: Option<SocketAddr>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn seconds(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Options {
    fn selects(&self, group: &str, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|wanted| is_called(wanted, group, name))
    }
}

fn is_called(wanted: &str, groups: &str, name: &str) -> bool {
    wanted == name || groups.split(',').any(|group| group == wanted)
}

fn main() -> ExitCode {
    let options = Options::parse();
    if let Some(address) = options.bare {
        bare::serve(address);
        return ExitCode::SUCCESS;
    }

    let costs = COSTS.iter().map(|cost| (cost.group, cost.name, cost.about));
    let all: Vec<_> = costs.chain(CHECKS.iter().map(|check| (check.group, check.name, check.about))).collect();
    // `cargo test --all-targets` runs this too, unoptimised.
    if options.list || (cfg!(debug_assertions) && !options.bench) {
        all.iter().for_each(|(group, name, about)| println!("{group:<17}{name:<20}{about}"));
        return ExitCode::SUCCESS;
    }
    let known = |wanted: &&String| all.iter().any(|(group, name, _)| is_called(wanted, group, name));
    if let Some(unknown) = options.names.iter().find(|wanted| !known(wanted)) {
        eprintln!("there is no scenario or group `{unknown}`; --list shows them");
        return ExitCode::from(2);
    }

    let (rig, mut report) = (Rig::new(options), Report::default());
    cost::measure(&rig, &mut report);
    for check in CHECKS.iter().filter(|check| rig.options.selects(check.group, check.name)) {
        report.heading(check.name, check.about);
        (check.run)(&rig, &mut report);
    }
    let verdict = report.finish();
    if let Some(file) = &rig.options.chart
        && let Err(error) = fs::write(Path::new(TOP).join(file), chart::draw(&report))
    {
        eprintln!("cannot write {}: {error}", file.display());
        return ExitCode::from(2);
    }
    verdict
}
