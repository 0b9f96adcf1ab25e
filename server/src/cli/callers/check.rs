//! `ration check`.

use std::process::ExitCode;
use std::time::Duration;

use ration_client::{Decision, Hit, Status, Verdict};
use ration_proto::v1::CheckRequest;

use super::server::Server;
use super::{DENIED, Outcome};
use crate::cli::print;
use crate::cli::question::{Question, written};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  ration check shop route=login account=ada and remote_address=192.0.2.1\n\n\
                        Exits with 0 if allowed, 1 if denied, 2 for a wrong command line and 3 if the call failed.")]
pub struct Check {
    #[command(flatten)]
    question: Question,

    /// Spend nothing
    #[arg(long)]
    peek: bool,

    /// Print the decision as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    server: Server,
}

impl Check {
    pub async fn run(self) -> Outcome {
        let request = self.question.request();
        let (client, hit) = (self.server.client().build()?, Hit::from(request.clone()));
        let decision = if self.peek { client.peek(&hit).await } else { client.check(&hit).await }?;
        print(&if self.json { serde_json::to_string(decision.as_proto())? } else { describe(&request, &decision) })?;
        Ok(if decision.is_allowed() { ExitCode::SUCCESS } else { DENIED.into() })
    }
}

fn describe(request: &CheckRequest, decision: &Decision) -> String {
    let mut lines = vec![match decision.verdict() {
        Verdict::Allowed => "allowed".to_owned(),
        Verdict::Denied { retry_after } => format!("denied: retry in {}", rounded_up(retry_after)),
        Verdict::NeverFits => "denied: waiting will not help".to_owned(),
    }];
    for (descriptor, status) in request.descriptors.iter().zip(decision.statuses()) {
        lines.push(format!("  {}: {}", written(descriptor), describe_status(status)));
    }
    lines
        .extend(decision.soft_limits_passed().map(|(header, value)| format!("  past a soft limit: {header}: {value}")));
    if decision.is_degraded() {
        lines.push("  decided by a failure policy: Redis did not answer, or memory is full".to_owned());
    }
    lines.join("\n")
}

fn describe_status(status: Status<'_>) -> String {
    let Some((remaining, limit)) = status.remaining().zip(status.limit()) else {
        let is_allowed = status.verdict() == Verdict::Allowed;
        return if is_allowed {
            "no limit applies (`ration explain` says why)"
        } else {
            "matches no rule, which this domain denies"
        }
        .to_owned();
    };
    let mut parts = Vec::from_iter(match status.verdict() {
        Verdict::Allowed => None,
        _ if status.is_locked_out() => Some("locked out".to_owned()),
        Verdict::Denied { .. } => Some("over the limit".to_owned()),
        Verdict::NeverFits if limit == 0 => Some("blocked".to_owned()),
        Verdict::NeverFits => Some("costs more than the whole limit".to_owned()),
    });
    parts.extend(status.is_shadow().then(|| "not enforced (shadow mode)".to_owned()));
    let name = status.name().map(|name| format!(" in {name:?}")).unwrap_or_default();
    parts.push(format!("{remaining} of {limit} left{name}"));
    parts.extend((remaining < limit).then(|| format!("resets in {}", rounded_up(status.reset_after()))));
    parts.join(", ")
}

/// To whole seconds, once it is more than one.
fn rounded_up(time: Duration) -> humantime::FormattedDuration {
    let seconds = time.as_secs() + u64::from(time.subsec_nanos() > 0);
    humantime::format_duration(if seconds > 1 { Duration::from_secs(seconds) } else { time })
}
