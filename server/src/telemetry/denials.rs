//! A log record for each denial, up to a rate.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use tracing::warn;

use super::MAX_TEXT_BYTES;
use super::counts::series_of;
use super::logs::HashKey;
use crate::decision::{Decision, Request, Verdict};
use crate::entry::Entry;
use crate::settings::Logging;

/// Records of this target are written at every log level.
pub const TARGET: &str = "ration::denial";

pub struct DenialLog {
    per_second: u64,
    /// Denials in this second, written or not.
    seen: AtomicU64,
    key: Option<HashKey>,
}

impl DenialLog {
    pub fn new(settings: &Logging) -> Self {
        Self { per_second: settings.log_denials_per_second, seen: 0.into(), key: settings.log_hash_key.clone() }
    }

    /// Starts a new second, and says what the last one left out.
    pub fn turn(&self) {
        let dropped = self.seen.swap(0, Relaxed).saturating_sub(self.per_second);
        if dropped > 0 {
            warn!(target: TARGET, dropped, "denials were not logged");
        }
    }

    pub fn decided(&self, request: &Request, decision: &Decision<'_>) {
        let in_shadow = |verdict| verdict == Verdict::OverInShadow || (decision.shadowed && verdict == Verdict::Over);
        let index = decision.denier().or_else(|| decision.statuses.iter().position(|status| in_shadow(status.verdict)));
        let Some(index) = index.filter(|&index| request.descriptors[index].intent.is_attempt()) else { return };
        if self.seen.fetch_add(1, Relaxed) >= self.per_second {
            return;
        }
        let (descriptor, status) = (&request.descriptors[index], &decision.statuses[index]);
        let binding = status.binding.as_ref();
        let reason = match binding {
            Some(binding) if binding.locked_out => "lockout",
            Some(binding) if binding.found_no_room => "memory",
            Some(binding) if binding.degraded => "outage",
            None if status.rule.is_none() => "unmatched",
            _ => "limit",
        };
        let series = decision.domain.zip(status.rule).and_then(|(domain, rule)| series_of(domain, rule));
        warn!(
            target: TARGET,
            domain = request.domain,
            descriptor = self.spell(&descriptor.entries),
            reason,
            shadow = decision.allowed,
            rule = series.map(|series| &*series.path),
            name = binding.map(|binding| binding.label.name).filter(|name| !name.is_empty()),
            limit = binding.map(|binding| binding.max),
            used = binding.map(|binding| binding.used),
            cost = descriptor.cost,
            retry_after_seconds = binding.and_then(|binding| binding.retry_at).map(|at| decision.seconds_until(at)),
            "denied",
        );
    }

    /// `key=value,key=value`.
    fn spell(&self, entries: &[Entry]) -> String {
        let mut text = String::new();
        for entry in entries {
            text.push_str(if text.is_empty() { "" } else { "," });
            escape(&mut text, &entry.key);
            text.push('=');
            match &self.key {
                Some(key) => text.push_str(&key.hash(&entry.value)),
                None => escape(&mut text, &entry.value),
            }
        }
        text
    }
}

/// Percent-encodes the separators and all but printable ASCII, so that a value cannot pass for more entries.
fn escape(text: &mut String, bytes: &[u8]) {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b',').add(b'=');
    text.extend(percent_encode(&bytes[..bytes.len().min(MAX_TEXT_BYTES)], ESCAPED));
    if bytes.len() > MAX_TEXT_BYTES {
        text.push('…');
    }
}
