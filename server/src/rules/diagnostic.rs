//! What is wrong with a config, and where.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::sync::Arc;

/// The most characters of a config's own text that a message repeats.
const LONGEST_QUOTE: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// A path, or the name of a resource that is no file.
    pub file: Arc<str>,
    /// From 1, or 0 where there is none.
    pub line: u32,
    /// The cause, then the fix.
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Place(&self.file, self.line), self.message)
    }
}

/// Something that has no effect, or not the one its author may expect.
pub type Warning = Diagnostic;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub Diagnostic);

/// A set, so that a mistake in an anchor is reported once however often the anchor is used.
pub(super) type Warnings = BTreeSet<Warning>;

/// A diagnostic that does not know its file yet.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub line: u32,
    pub message: String,
}

impl Problem {
    pub fn new(line: u32, message: impl fmt::Display) -> Self {
        Self { line, message: message.to_string() }
    }

    pub fn warning_in(self, file: &Arc<str>) -> Warning {
        Diagnostic { file: Arc::clone(file), line: self.line, message: self.message }
    }

    pub fn error_in(self, file: &Arc<str>) -> ConfigError {
        ConfigError(self.warning_in(file))
    }
}

/// The warnings of one file.
pub(super) type Notes = BTreeSet<Problem>;

/// Returns a [`Problem`] at a line, with a formatted message.
macro_rules! refuse {
    ($line:expr, $($message:tt)+) => {
        return Err($crate::rules::diagnostic::Problem::new($line, format_args!($($message)+)))
    };
}
pub(super) use refuse;

/// `file:line`.
pub(super) struct Place<'a>(pub &'a str, pub u32);

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(file, 0) => f.write_str(file),
            Self(file, line) => write!(f, "{file}:{line}"),
        }
    }
}

/// A config's text in backticks, short and on one line, with invisible characters spelled out.
pub(super) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = self.0.chars();
        f.write_char('`')?;
        for character in characters.by_ref().take(LONGEST_QUOTE) {
            match character {
                '"' | '\'' | '\\' => f.write_char(character)?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        f.write_str(if characters.next().is_some() { "...`" } else { "`" })
    }
}

/// "did you mean `a`?" if one of `choices` is close to `word`, or else all of them.
pub(super) fn suggest(word: &str, choices: &[&str]) -> String {
    let word: String = word.chars().take(LONGEST_QUOTE).flat_map(char::to_lowercase).collect();
    let likeness = |choice: &str| strsim::normalized_damerau_levenshtein(&word, &choice.to_lowercase());
    match choices.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) >= 0.7 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of `{}`", choices.join("`, `")),
    }
}
