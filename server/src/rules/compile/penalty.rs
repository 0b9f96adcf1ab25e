use std::num::NonZeroU32;

use super::{forbid, line_of};
use crate::rules::Penalty;
use crate::rules::config::{At, PenaltyConfig};
use crate::rules::diagnostic::{Problem, Quoted, refuse};

const DAY: NonZeroU32 = NonZeroU32::new(86_400).unwrap();

pub fn compile(config: &At<PenaltyConfig>) -> Result<Penalty, Problem> {
    let at_least_one = |count: Option<At<u32>>, key| match count {
        Some(At { line, value: 0 }) => refuse!(line, "`{key}` must be at least 1"),
        _ => Ok(count.map_or(1, |count| *count)),
    };
    let optional = |text: &Option<At<String>>| text.as_ref().map(seconds).transpose();
    let (denials, factor) = (at_least_one(config.denials, "denials")?, at_least_one(config.factor, "factor")?);
    let lockout = seconds(&config.lockout)?;
    if factor == 1 {
        let keys = [("max_lockout", line_of(&config.max_lockout)), ("forget_after", line_of(&config.forget_after))];
        forbid(&keys, "unless lockouts grow; add a `factor` of 2 or more, or remove it")?;
    }
    let max_lockout = optional(&config.max_lockout)?.unwrap_or(lockout);
    if factor > 1 && max_lockout <= lockout {
        let line = line_of(&config.max_lockout).unwrap_or(config.line);
        refuse!(line, "a `factor` needs a `max_lockout` that is longer than `lockout`");
    }
    let forget_after =
        optional(&config.forget_after)?.unwrap_or(max_lockout.saturating_add(max_lockout.get()).max(DAY));
    if let Some(line) = line_of(&config.forget_after).filter(|_| forget_after < max_lockout) {
        refuse!(line, "a lockout would be forgotten while it lasts; make `forget_after` at least `max_lockout`");
    }
    Ok(Penalty {
        denials,
        within: optional(&config.within)?.unwrap_or(lockout),
        lockout,
        factor,
        max_lockout,
        forget_after,
    })
}

fn seconds(text: &At<String>) -> Result<NonZeroU32, Problem> {
    // The library takes `M` for months, where most people mean minutes.
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        refuse!(text.line, "{} could be minutes or months; write `m` or `months`", Quoted(text));
    }
    let whole = humantime::parse_duration(&text.trim().to_lowercase()).ok().filter(|span| span.subsec_nanos() == 0);
    whole.and_then(|span| NonZeroU32::new(span.as_secs().try_into().ok()?)).ok_or_else(|| {
        let fix = "write it with a unit, like `90s`, `15m` or `1h30m`";
        Problem::new(text.line, format_args!("{} is not a duration of whole seconds, from 1; {fix}", Quoted(text)))
    })
}
