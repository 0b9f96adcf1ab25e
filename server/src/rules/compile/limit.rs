//! The limits of one node.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::str::FromStr;

use super::{forbid, line_of, response, scale};
use crate::limiter::{Calendar, Limit, OnStoreFailure, Refill, Unit, Window};
use crate::rules::config::{Algorithm, At, LimitConfig, NodeConfig, RefillStyle};
use crate::rules::diagnostic::{Notes, Problem, Quoted, refuse, suggest};
use crate::rules::{Options, RuleLimit};

const MAX_LIMITS: usize = 16;
const LONGEST_MODE: usize = 64;

pub struct Limits {
    pub counted: Vec<RuleLimit>,
    pub unlimited: bool,
    pub replaces: Vec<String>,
}

pub fn compile_all(node: &At<NodeConfig>, options: &Options, notes: &mut Notes) -> Result<Limits, Problem> {
    let configs: Vec<&At<LimitConfig>> = node.rate_limit.as_deref().into_iter().chain(&node.rate_limits).collect();
    if configs.len() > MAX_LIMITS {
        refuse!(node.line, "this descriptor has more than {MAX_LIMITS} limits; remove some");
    }
    let mut limits = Limits { counted: Vec::new(), unlimited: false, replaces: Vec::new() };
    for &config in &configs {
        if let (Some(replaced), Some(_)) = (config.replaces.first(), &config.mode) {
            refuse!(
                replaced.line,
                "`replaces` would lift the other limit even while this `mode` is off; remove it, so that both apply"
            );
        }
        for replaced in &config.replaces {
            if replaced.name.is_empty() {
                refuse!(replaced.line, "this item of `replaces` has no `name`; add one");
            }
            if configs.iter().any(|own| own.name == replaced.name) {
                refuse!(
                    replaced.line,
                    "{} is on this same descriptor, which cannot replace itself; remove it",
                    Quoted(&replaced.name)
                );
            }
            limits.replaces.push(replaced.name.clone());
        }
        if config.unlimited {
            check_unlimited(config, configs.len(), notes)?;
            limits.unlimited = true;
        } else {
            let limit = compile(config, node, options, notes)?;
            for (earlier, earlier_config) in limits.counted.iter().zip(&configs) {
                check_pair(earlier, earlier_config.line, &limit, config.line, notes)?;
            }
            limits.counted.reserve_exact(1);
            limits.counted.push(limit);
        }
    }
    Ok(limits)
}

fn check_unlimited(config: &At<LimitConfig>, limits_on_node: usize, notes: &mut Notes) -> Result<(), Problem> {
    if limits_on_node > 1 {
        refuse!(config.line, "`unlimited` contradicts this descriptor's other limits; remove it, or them");
    }
    let keys = [
        ("unit", config.unit.as_ref().filter(|text| unit_named(text).is_some()).map(|text| text.line)),
        ("unit_multiplier", line_of(&config.unit_multiplier)),
        ("algorithm", line_of(&config.algorithm)),
        ("burst", line_of(&config.burst)),
        ("refill", line_of(&config.refill)),
        ("time_zone", line_of(&config.time_zone)),
        ("mode", line_of(&config.mode)),
        ("soft", line_of(&config.soft)),
        ("scale", line_of(&config.scale)),
        ("max_overshoot", line_of(&config.max_overshoot)),
        ("on_store_failure", line_of(&config.on_store_failure)),
        ("charge_denied", line_of(&config.charge_denied)),
    ];
    forbid(&keys, "with `unlimited`; remove one of them")?;
    // Generators fill in every field, with these for "not set".
    let has_unit = config.unit.as_ref().is_some_and(|text| !text.is_empty() && !text.eq_ignore_ascii_case("unknown"));
    if has_unit || config.requests_per_unit.is_some_and(|count| count > 0) {
        notes.insert(Problem::new(
            config.line,
            "`unit` and `requests_per_unit` are ignored with `unlimited`; remove them",
        ));
    }
    Ok(())
}

fn compile(
    config: &At<LimitConfig>,
    node: &NodeConfig,
    options: &Options,
    notes: &mut Notes,
) -> Result<RuleLimit, Problem> {
    let Some(unit_text) = &config.unit else {
        refuse!(config.line, "this limit has no `unit`; add one, such as `unit: minute`, or `unlimited: true`");
    };
    let Some(unit) = unit_named(unit_text) else {
        refuse!(
            unit_text.line,
            "{} is not a unit; {}",
            Quoted(unit_text),
            suggest(unit_text, &Unit::ALL.map(Unit::name))
        );
    };
    let requests_per_unit = config.requests_per_unit.unwrap_or_else(|| {
        let message = "this limit has no `requests_per_unit`, so it denies everything; add one, or 0 if that is meant";
        notes.insert(Problem::new(config.line, message));
        0
    });
    let multiplier = config.unit_multiplier.unwrap_or(1.into());
    let (max, window) = window(config, unit, multiplier, requests_per_unit)?;
    let overshoot = parse(config.max_overshoot.as_ref().or(node.max_overshoot.as_ref()))?.unwrap_or(options.overshoot);
    let on_store_failure = match parse(config.on_store_failure.as_ref().or(node.on_store_failure.as_ref()))? {
        Some(policy) => policy,
        None => options.on_store_failure,
    };
    // A number written for several limits must not loosen the smallest of them.
    let on_store_failure = match on_store_failure {
        OnStoreFailure::Local(local) => OnStoreFailure::Local(local.min(max)),
        policy => policy,
    };
    Ok(RuleLimit {
        name: config.name.clone(),
        unit,
        multiplier: *multiplier,
        requests_per_unit,
        mode: config.mode.as_ref().map(mode).transpose()?,
        soft: config.soft.as_ref().map(|soft| response::header_name(&soft.header)).transpose()?,
        charge_denied: config.charge_denied.or(node.charge_denied).map(|charge| *charge),
        base: Limit { max, window, overshoot, on_store_failure },
        scales: config.scale.as_ref().map(scale::compile_all).transpose()?.unwrap_or_default(),
    })
}

/// The window, and the most that it holds.
fn window(config: &LimitConfig, unit: Unit, multiplier: At<u32>, count: u32) -> Result<(u32, Window), Problem> {
    let Some(seconds) = unit.times(*multiplier) else {
        refuse!(multiplier.line, "`unit_multiplier` must be at least 1, for a window of at most 136 years");
    };
    let algorithm = config.algorithm.map_or(Algorithm::FixedWindow, |algorithm| *algorithm);
    if algorithm != Algorithm::TokenBucket {
        let keys = [("burst", line_of(&config.burst)), ("refill", line_of(&config.refill))];
        forbid(&keys, "without `algorithm: token_bucket`; add that, or remove it")?;
    }
    if algorithm != Algorithm::FixedWindow {
        forbid(&[("time_zone", line_of(&config.time_zone))], "except on a fixed window; remove it, or `algorithm`")?;
    }
    Ok(match (algorithm, &config.time_zone) {
        (Algorithm::FixedWindow, None) => (count, Window::Fixed { seconds }),
        (Algorithm::FixedWindow, Some(zone)) => {
            let calendar =
                Calendar::get(zone.trim(), unit, *multiplier).map_err(|error| Problem::new(zone.line, error))?;
            (count, Window::Calendar(calendar))
        }
        (Algorithm::SlidingWindow, _) => (count, Window::Sliding { seconds }),
        (Algorithm::TokenBucket, _) => {
            let burst = config.burst.unwrap_or(count.into());
            match (*burst, count) {
                (1.., 0) => refuse!(
                    burst.line,
                    "this bucket never refills; raise `requests_per_unit`, or remove `burst` to deny everything"
                ),
                (0, 1..) => refuse!(
                    burst.line,
                    "this bucket holds nothing; raise `burst`, or use `requests_per_unit: 0` to deny everything"
                ),
                _ => {}
            }
            let refill = match config.refill.as_deref() {
                None | Some(RefillStyle::Greedy) => Refill::Greedy,
                Some(RefillStyle::Interval) => Refill::Interval,
            };
            // A bucket that holds nothing admits nothing, at any rate.
            (*burst, Window::Bucket { seconds, tokens: NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN), refill })
        }
    })
}

/// Hard limits with one algorithm and window have one counter, on which the strictest in force decides.
fn check_pair(a: &RuleLimit, a_line: u32, b: &RuleLimit, b_line: u32, notes: &mut Notes) -> Result<(), Problem> {
    if a.soft != b.soft || !a.base.window.shares_counter_with(&b.base.window) {
        return Ok(());
    }
    if a.mode == b.mode {
        refuse!(
            b_line,
            "this limit has the same algorithm and window as the one on line {a_line}; keep the stricter, or give one a `mode`"
        );
    }
    if let (Window::Bucket { refill: ours, .. }, Window::Bucket { refill: theirs, .. }) = (a.base.window, b.base.window)
        && ours != theirs
    {
        refuse!(b_line, "this bucket shares its tokens with the one on line {a_line}; give both the same `refill`");
    }
    for (always, in_mode, line) in [(a, b, b_line), (b, a, a_line)] {
        let is_looser = in_mode.base.max >= always.base.max && in_mode.requests_per_unit >= always.requests_per_unit;
        if always.mode.is_none() && always.scales.is_empty() && in_mode.scales.is_empty() && is_looser {
            notes.insert(Problem::new(
                line,
                "a mode can only tighten, so this limit has no effect; lower it, or remove it",
            ));
        }
    }
    Ok(())
}

fn unit_named(text: &str) -> Option<Unit> {
    Unit::ALL.into_iter().find(|unit| unit.name().eq_ignore_ascii_case(text.trim()))
}

fn parse<T: FromStr<Err: Display>>(text: Option<&At<String>>) -> Result<Option<T>, Problem> {
    text.map(|text| text.parse().map_err(|error| Problem::new(text.line, error))).transpose()
}

fn mode(name: &At<String>) -> Result<String, Problem> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if !is_plain || !(1..=LONGEST_MODE).contains(&name.len()) {
        refuse!(
            name.line,
            "{} cannot name a mode; use up to {LONGEST_MODE} letters, digits, `_` and `-`",
            Quoted(name)
        );
    }
    Ok(name.value.clone())
}
