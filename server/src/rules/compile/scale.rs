use std::ops::Bound;

use crate::rules::config::{At, CaseConfig, ScaleConfig};
use crate::rules::diagnostic::{Problem, refuse};
use crate::rules::scale::{Case, Condition, MILLION, Scale};

const MAX_SCALES: usize = 16;

pub fn compile_all(configs: &At<Vec<At<ScaleConfig>>>) -> Result<Box<[Scale]>, Problem> {
    if configs.len() > MAX_SCALES {
        refuse!(configs.line, "this limit has more than {MAX_SCALES} scales; join those that have the same `by`");
    }
    configs.iter().map(compile).collect()
}

fn compile(config: &At<ScaleConfig>) -> Result<Scale, Problem> {
    if config.by.is_empty() || config.cases.is_empty() {
        refuse!(config.line, "a scale needs an entry's key in `by`, and `cases` such as `[{{equals: pro, times: 2}}]`");
    }
    Ok(Scale { key: config.by.as_str().into(), cases: config.cases.iter().map(case).collect::<Result<_, _>>()? })
}

fn case(config: &At<CaseConfig>) -> Result<Case, Problem> {
    if !(0.0..=MILLION as f64).contains(&config.times) {
        refuse!(config.line, "`times` must be from 0 to {MILLION}");
    }
    let bound = |open, closed, keys| match (open, closed) {
        (None, None) => Ok(Bound::Unbounded),
        (Some(number), None) => Ok(Bound::Excluded(number)),
        (None, Some(number)) => Ok(Bound::Included(number)),
        (Some(_), Some(_)) => refuse!(config.line, "a case takes {keys}, not both; remove one"),
    };
    let low = bound(config.above, config.at_least, "`above` or `at_least`")?;
    let high = bound(config.below, config.at_most, "`below` or `at_most`")?;
    let condition = match (&config.equals, (low, high) != (Bound::Unbounded, Bound::Unbounded)) {
        (Some(value), false) => Condition::Equals(value.trim().into()),
        (None, true) if is_empty(low, high) => refuse!(config.line, "no number fits this case; check its two ends"),
        (None, true) => Condition::Within(low, high),
        _ => {
            refuse!(config.line, "a case takes either `equals`, or a range of `above`, `at_least`, `below`, `at_most`")
        }
    };
    let floor = config.floor.unwrap_or((config.times > 0.0).into());
    Ok(Case { condition, millionths: (config.times * MILLION as f64).round() as u64, floor })
}

fn is_empty(low: Bound<f64>, high: Bound<f64>) -> bool {
    match (low, high) {
        (Bound::Included(low), Bound::Included(high)) => low > high,
        (Bound::Included(low) | Bound::Excluded(low), Bound::Included(high) | Bound::Excluded(high)) => low >= high,
        _ => false,
    }
}
