//! `ration bench`.

mod schedule;
mod tally;

use std::io::{IsTerminal, stderr};
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::value_parser;
use futures_util::StreamExt;
use ration_client::{Client, Decision, Error, Hit};
use ration_proto::v1::CheckRequest;

use super::server::{Server, up_to_an_hour};
use super::{FAILED, Outcome};
use crate::api::v1::MAX_CHECKS;
use crate::cli::print;
use crate::cli::question::Question;
use schedule::{Rate, Schedule};
use tally::Tally;

const PROGRESS_EVERY: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Each {} in a value becomes a random number below --keys. The checks are real, and spend limits.\n\n\
                        Example:\n  ration bench shop 'user=bench-{}' --rate 5000 --duration 30s"
)]
pub struct Bench {
    #[command(flatten)]
    question: Question,

    /// Calls a second, or `max` to send each as soon as another is answered
    #[arg(long, default_value = "1000", value_name = "N")]
    rate: Rate,

    /// How long to send for
    #[arg(long, default_value = "10s", value_parser = up_to_an_hour, value_name = "TIME")]
    duration: Duration,

    /// The most calls in flight
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u16).range(1..=4096), value_name = "N")]
    concurrency: u16,

    /// How many different values {} takes
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u64).range(1..), value_name = "N")]
    keys: u64,

    /// Checks in each call
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=MAX_CHECKS as i64), value_name = "N")]
    batch: u16,

    /// Call Envoy's API, which other rate-limit services have too
    #[arg(long, conflicts_with = "batch")]
    envoy: bool,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    server: Server,
}

impl Bench {
    pub async fn run(self) -> Outcome {
        let template = self.question.request();
        let client = self.server.client().envoy_api(self.envoy).build()?;
        let load = &Load { client, template, keys: self.keys, batch: self.batch };
        load.try_once(self.envoy).await?;

        let schedule = Schedule { rate: self.rate, duration: self.duration, start: Instant::now() };
        let calls = schedule.due_times()?.take_until(tokio::signal::ctrl_c()).map(async |due: Instant| {
            let answers = load.call().await;
            (due.elapsed(), answers)
        });
        let mut calls = pin!(calls.buffer_unordered(self.concurrency.into()));
        let (mut tally, shows_progress, mut shown) = (Tally::new()?, stderr().is_terminal(), schedule.start);
        while let Some((latency, answers)) = calls.next().await {
            tally.add(latency, answers);
            if shows_progress && shown.elapsed() >= PROGRESS_EVERY {
                eprint!("{CLEAR_LINE}{}", tally.progress(&schedule));
                shown = Instant::now();
            }
            // Calls that fail at once would never let an interrupt be noticed.
            tokio::task::coop::consume_budget().await;
        }
        if shows_progress {
            eprint!("{CLEAR_LINE}");
        }
        let summary = tally.summary(&schedule);
        print(&if self.json { serde_json::to_string(&summary)? } else { summary.to_string() })?;
        Ok(if summary.checks.failed == 0 { ExitCode::SUCCESS } else { FAILED.into() })
    }
}

struct Load {
    client: Client,
    template: CheckRequest,
    keys: u64,
    batch: u16,
}

impl Load {
    /// Connects before anything is timed, and finds a wrong address or request at once.
    async fn try_once(&self, envoy: bool) -> Result<(), Error> {
        let hit = self.hit();
        let decision = if envoy { self.client.check(&hit).await } else { self.client.peek(&hit).await }?;
        if decision.remaining().is_none() {
            eprintln!("warning: no limit applies to this request, so the server has nothing to count");
        }
        Ok(())
    }

    async fn call(&self) -> Vec<Result<Decision, Error>> {
        if self.batch == 1 {
            return vec![self.client.check(&self.hit()).await];
        }
        let hits: Vec<_> = (0..self.batch).map(|_| self.hit()).collect();
        self.client.check_many(&hits).await.unwrap_or_else(|error| vec![Err(error); hits.len()])
    }

    fn hit(&self) -> Hit {
        let (mut request, key) = (self.template.clone(), fastrand::u64(..self.keys).to_string());
        for entry in request.descriptors.iter_mut().flat_map(|descriptor| &mut descriptor.entries) {
            entry.value = String::from_utf8_lossy(&entry.value).replace("{}", &key).into();
        }
        request.into()
    }
}
