//! Reads YAML into the config types, typing scalars by the key they belong to.
//!
//! The format lets keys repeat and combine, and ignores some that are misplaced. A general serde
//! reader can say neither where that happened, so we build a small tree from the parser's events.

mod keys;
mod reader;
mod scalar;
mod tree;

use std::cell::RefCell;

use serde::Deserialize;

use self::reader::Reader;
use self::tree::{Budget, Kind};
use super::config::{At, Document, DomainConfig};
use super::diagnostic::{ConfigError, Notes, Problem, Warnings, refuse};
use super::source::Files;

pub(super) fn read(files: &Files, warnings: &mut Warnings) -> Result<Vec<Document>, ConfigError> {
    for file in &files.passed_over {
        let message = "is ignored: only files, links to files and real folders are read";
        warnings.insert(Problem::new(0, message).warning_in(file));
    }
    let mut budget = Budget::default();
    let mut documents = Vec::new();
    for (file, bytes) in &files.contents {
        let notes = RefCell::default();
        let configs = read_file(bytes, &mut budget, &notes).map_err(|problem| problem.error_in(file))?;
        documents.extend(configs.into_iter().map(|config| Document { file: file.clone(), config }));
        warnings.extend(notes.into_inner().into_iter().map(|note| note.warning_in(file)));
    }
    Ok(documents)
}

fn read_file(bytes: &[u8], budget: &mut Budget, notes: &RefCell<Notes>) -> Result<Vec<At<DomainConfig>>, Problem> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
        refuse!(line as u32, "this is not UTF-8 text; save the file as UTF-8, or move it away from the rules");
    }
    let mut roots = tree::parse(&text, budget, &mut notes.borrow_mut())?;
    roots.retain(|root| !matches!(root.kind, Kind::Null));
    if roots.is_empty() {
        refuse!(1, "the file is empty; give it a `domain`, or remove it");
    }
    roots.iter().map(|node| At::deserialize(Reader { node, key: "", notes })).collect()
}

/// The first document of a YAML file that does not hold rules.
pub fn read_yaml(bytes: &[u8]) -> Result<serde_json::Value, String> {
    let (notes, (text, ..)) = (RefCell::default(), encoding_rs::UTF_8.decode(bytes));
    let locate = |problem: Problem| format!("line {}: {problem}", problem.line);
    let roots = tree::parse(&text, &mut Budget::default(), &mut notes.borrow_mut()).map_err(locate)?;
    let first = |node| serde_json::Value::deserialize(Reader { node, key: "", notes: &notes });
    roots.first().map_or(Ok(serde_json::Value::Null), first).map_err(locate)
}
