//! Patterns over a whole value, in time linear in its length.

use memchr::memmem;
use regex::bytes::{Regex, RegexBuilder};

/// The most bytes that one regex compiles to, and that one thread caches for it.
const MAX_REGEX_BYTES: usize = 256 << 10;

#[derive(Clone, Debug)]
pub enum Pattern {
    /// Each `*` takes any run of bytes.
    Stars {
        prefix: Box<[u8]>,
        middle: Box<[Box<[u8]>]>,
        suffix: Box<[u8]>,
    },
    Regex(std::sync::Arc<Regex>),
}

impl Pattern {
    /// `None` if `text` has no `*`.
    pub fn stars(text: &[u8]) -> Option<Self> {
        let mut pieces = text.split(|&byte| byte == b'*');
        let (prefix, suffix) = (pieces.next()?.into(), pieces.next_back()?.into());
        Some(Self::Stars { prefix, middle: pieces.filter(|piece| !piece.is_empty()).map(Box::from).collect(), suffix })
    }

    /// Works on bytes, and `.` takes any of them, so that an odd byte cannot slip past a rule.
    pub fn regex(text: &str, any_case: bool) -> Result<Self, regex::Error> {
        let build = |text: &str| {
            RegexBuilder::new(text)
                .unicode(false)
                .dot_matches_new_line(true)
                .case_insensitive(any_case)
                .size_limit(MAX_REGEX_BYTES)
                .dfa_size_limit(MAX_REGEX_BYTES)
                .build()
        };
        // Alone first: `a)|(b` is no regex, but would be one inside our brackets.
        build(text)?;
        Ok(Self::Regex(build(&format!(r"\A(?:{text})\z"))?.into()))
    }

    pub fn fits(&self, value: &[u8]) -> bool {
        match self {
            Self::Regex(regex) => regex.is_match(value),
            Self::Stars { prefix, middle, suffix } => {
                let between = value.strip_prefix(&**prefix).and_then(|rest| rest.strip_suffix(&**suffix));
                // The earliest place for each piece leaves the most room for the rest, so nothing is retried.
                between.is_some_and(|between| {
                    let mut pieces = middle.iter();
                    pieces
                        .try_fold(between, |rest, piece| Some(&rest[memmem::find(rest, piece)? + piece.len()..]))
                        .is_some()
                })
            }
        }
    }
}
