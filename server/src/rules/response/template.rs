//! A denial's body, with `{{placeholders}}` escaped for its content type.

use std::fmt::Write;

use super::Facts;
use crate::rules::diagnostic::{Problem, Quoted, refuse, suggest};

/// The most bytes of a caller's value that a body repeats.
const LONGEST_VALUE: usize = 256;
const LONGEST_TEMPLATE: usize = 64 << 10;

const PLACEHOLDERS: [(&str, Part); 8] = [
    ("domain", Part::Domain),
    ("name", Part::Name),
    ("limit", Part::Limit),
    ("remaining", Part::Remaining),
    ("window_seconds", Part::WindowSeconds),
    ("reset_seconds", Part::ResetSeconds),
    ("reset_unix", Part::ResetUnix),
    ("retry_after_seconds", Part::RetryAfterSeconds),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Template {
    parts: Vec<Part>,
    escape: Escape,
}

#[derive(Debug, PartialEq, Eq)]
enum Part {
    Literal(String),
    Domain,
    Name,
    Entry(String),
    Limit,
    Remaining,
    WindowSeconds,
    ResetSeconds,
    ResetUnix,
    RetryAfterSeconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Escape {
    Plain,
    Json,
    Markup,
}

impl Template {
    pub fn parse(text: &str, content_type: &str, line: u32) -> Result<Self, Problem> {
        if text.len() > LONGEST_TEMPLATE {
            refuse!(line, "the body is over {} KiB; shorten it", LONGEST_TEMPLATE >> 10);
        }
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some((literal, opened)) = rest.split_once("{{") {
            let Some((name, after)) = opened.split_once("}}") else {
                refuse!(line, "the body has a `{{{{` that is never closed; add `}}}}`");
            };
            parts.extend([Part::Literal(literal.to_owned()), placeholder(name.trim(), line)?]);
            rest = after;
        }
        parts.push(Part::Literal(rest.to_owned()));

        let escape = Escape::for_type(content_type);
        if escape.is_none() && parts.iter().any(|part| matches!(part, Part::Domain | Part::Name | Part::Entry(_))) {
            refuse!(
                line,
                "text cannot be escaped for {}; use a JSON, HTML, XML or plain text type",
                Quoted(content_type)
            );
        }
        let template = Self { parts, escape: escape.unwrap_or(Escape::Plain) };
        if template.escape == Escape::Json
            && let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&template.sample())
        {
            refuse!(line, "the body is not valid JSON ({error}); put quotes around names and around text placeholders");
        }
        Ok(template)
    }

    /// The body with values that are valid JSON only where a real one would be.
    fn sample(&self) -> String {
        let samples = self.parts.iter().map(|part| match part {
            Part::Literal(text) => text.as_str(),
            Part::Domain | Part::Name | Part::Entry(_) => "x",
            _ => "1",
        });
        samples.collect()
    }

    pub fn render(&self, facts: &Facts) -> String {
        let mut body = String::new();
        for part in &self.parts {
            let _ = match part {
                Part::Literal(text) => body.write_str(text),
                Part::Domain => self.escape.write(facts.domain, &mut body),
                Part::Name => self.escape.write(facts.name, &mut body),
                Part::Entry(key) => {
                    let entry = facts.entries.iter().find(|entry| entry.key == key.as_bytes());
                    let value = entry.map_or(&[][..], |entry| &entry.value[..entry.value.len().min(LONGEST_VALUE)]);
                    self.escape.write(&String::from_utf8_lossy(value), &mut body)
                }
                Part::Limit => write!(body, "{}", facts.limit),
                Part::Remaining => write!(body, "{}", facts.remaining),
                Part::WindowSeconds => write!(body, "{}", facts.window_seconds),
                Part::ResetSeconds => write!(body, "{}", facts.reset_seconds),
                Part::ResetUnix => write!(body, "{}", facts.reset_unix),
                Part::RetryAfterSeconds => match facts.retry_after_seconds {
                    Some(seconds) => write!(body, "{seconds}"),
                    None => body.write_str(if self.escape == Escape::Json { "null" } else { "unknown" }),
                },
            };
        }
        body
    }
}

fn placeholder(name: &str, line: u32) -> Result<Part, Problem> {
    if let Some(key) = name.strip_prefix("entry.").filter(|key| !key.is_empty()) {
        return Ok(Part::Entry(key.to_owned()));
    }
    PLACEHOLDERS.into_iter().find(|(known, _)| *known == name).map(|(_, part)| part).ok_or_else(|| {
        let names: Vec<_> = PLACEHOLDERS.into_iter().map(|(known, _)| known).chain(["entry.KEY"]).collect();
        Problem::new(line, format_args!("{} is not a placeholder; {}", Quoted(name), suggest(name, &names)))
    })
}

impl Escape {
    pub fn for_type(content_type: &str) -> Option<Self> {
        let essence = content_type.split(';').next()?.trim().to_ascii_lowercase();
        match essence.rsplit(['/', '+']).next()? {
            "json" => Some(Self::Json),
            "html" | "xml" => Some(Self::Markup),
            "plain" => Some(Self::Plain),
            _ => None,
        }
    }

    fn write(self, text: &str, body: &mut String) -> std::fmt::Result {
        text.chars().try_for_each(|character| match (self, character) {
            (Self::Json, '"' | '\\') => write!(body, "\\{character}"),
            (Self::Json, _) if character.is_control() => write!(body, "\\u{:04x}", u32::from(character)),
            (Self::Markup, '<' | '>' | '&' | '"' | '\'') => write!(body, "&#{};", u32::from(character)),
            _ if character.is_control() => body.write_char(char::REPLACEMENT_CHARACTER),
            _ => body.write_char(character),
        })
    }
}
