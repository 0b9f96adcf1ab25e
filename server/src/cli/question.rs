//! A request, as words on the command line.

use clap::error::ErrorKind;
use ration_proto::Entry;
use ration_proto::v1::{CheckRequest, Descriptor};

#[derive(Debug, clap::Args)]
pub struct Question {
    /// The domain of the rules
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    domain: String,

    /// A descriptor's entries, in order. The word `and` starts another descriptor
    #[arg(required = true, value_parser = word, value_name = "KEY=VALUE")]
    words: Vec<Word>,

    /// The cost on each descriptor
    #[arg(long, default_value_t = 1, value_name = "N")]
    cost: u64,
}

#[derive(Clone, Debug, PartialEq)]
enum Word {
    Entry(Entry),
    And,
}

pub fn entry(text: &str) -> Result<Entry, &'static str> {
    text.split_once('=').map(|(key, value)| Entry::new(key, value)).ok_or("write key=value")
}

fn word(text: &str) -> Result<Word, &'static str> {
    match entry(text) {
        Ok(entry) if !entry.key.is_empty() => Ok(Word::Entry(entry)),
        _ if text.eq_ignore_ascii_case("and") => Ok(Word::And),
        _ => Err("write key=value, or `and` between descriptors"),
    }
}

impl Question {
    /// Exits with a usage error if a descriptor is empty.
    pub fn request(self) -> CheckRequest {
        let mut descriptors = vec![Descriptor::default()];
        for word in self.words {
            match (word, descriptors.last_mut()) {
                (Word::Entry(entry), Some(descriptor)) => descriptor.entries.push(entry),
                _ => descriptors.push(Descriptor::default()),
            }
        }
        if descriptors.iter().any(|descriptor| descriptor.entries.is_empty()) {
            clap::Error::raw(ErrorKind::InvalidValue, "`and` needs a key=value on each side\n").exit();
        }
        CheckRequest { domain: self.domain, descriptors, cost: Some(self.cost) }
    }
}

/// A descriptor as it was typed, with control characters escaped.
pub fn written(descriptor: &Descriptor) -> String {
    let text = |bytes| String::from_utf8_lossy(bytes).escape_debug().to_string();
    let words: Vec<_> =
        descriptor.entries.iter().map(|entry| format!("{}={}", text(&entry.key), text(&entry.value))).collect();
    words.join(" ")
}
