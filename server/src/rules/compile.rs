//! Checks the config and builds the matcher from it.

mod limit;
mod node;
mod penalty;
mod response;
mod scale;
mod selector;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::node::Builder;
use self::selector::Regexes;
use super::config::{At, Document, Unmatched};
use super::diagnostic::{ConfigError, Place, Problem, Quoted, Warning, Warnings};
use super::{Domain, Options, Rules};

pub(super) fn rules(
    documents: Vec<Document>,
    options: &Options,
    mut warnings: Warnings,
) -> Result<(Rules, Vec<Warning>), ConfigError> {
    let mut by_domain: BTreeMap<String, Vec<Document>> = BTreeMap::new();
    for document in documents {
        let At { line, value: name } = &document.config.domain;
        if name.is_empty() {
            let problem =
                Problem::new(document.config.line.max(*line), "`domain` is missing; add one, such as `domain: shop`");
            return Err(problem.error_in(&document.file));
        }
        let earlier = by_domain.entry(name.clone()).or_default();
        if let Some(first) = earlier.first().filter(|_| !options.merge_domains) {
            let (name, first) = (Quoted(name), Place(&first.file, first.config.domain.line));
            let message =
                format!("domain {name} is already defined at {first}; rename one, or set MERGE_DOMAIN_CONFIG=true");
            return Err(Problem::new(*line, message).error_in(&document.file));
        }
        earlier.push(document);
    }
    let mut regexes = Regexes::default();
    let domains = by_domain.into_iter().map(|(name, parts)| domain(name, &parts, options, &mut regexes, &mut warnings));
    let rules = Rules::new(domains.collect::<Result<_, _>>()?);
    Ok((rules, warnings.into_iter().collect()))
}

fn domain(
    name: String,
    documents: &[Document],
    options: &Options,
    regexes: &mut Regexes,
    warnings: &mut Warnings,
) -> Result<Domain, ConfigError> {
    let unmatched = agreed("unmatched", documents, |document| Ok(document.config.unmatched))?;
    let response = agreed("response", documents, |document| {
        let Some(config) = &document.config.response else { return Ok(None) };
        Ok(Some(At { line: config.line, value: Arc::new(response::compile(config, None, &mut Default::default())?) }))
    })?;
    let response_config = documents.iter().find_map(|document| document.config.response.as_deref());

    let mut builder = Builder::new(options, response_config.zip(response.clone()), regexes, warnings);
    let top_level: Vec<_> = documents.iter().map(|document| (&document.file, &*document.config.descriptors)).collect();
    builder.add_level(None, &top_level)?;
    let (rules, index) = builder.finish();
    Ok(Domain::new(name, unmatched == Some(Unmatched::Deny), response, rules, index))
}

/// A setting of a whole domain. Any of its documents may give it, and those that do must agree.
fn agreed<T: PartialEq>(
    key: &str,
    documents: &[Document],
    read: impl Fn(&Document) -> Result<Option<At<T>>, Problem>,
) -> Result<Option<T>, ConfigError> {
    let mut first: Option<(Place, T)> = None;
    for document in documents {
        let Some(setting) = read(document).map_err(|problem| problem.error_in(&document.file))? else { continue };
        match &first {
            None => first = Some((Place(&document.file, setting.line), setting.value)),
            Some((place, value)) if *value != setting.value => {
                let message = format!("`{key}` differs from the one for this domain at {place}; keep one of them");
                return Err(Problem::new(setting.line, message).error_in(&document.file));
            }
            Some(_) => {}
        }
    }
    Ok(first.map(|(_, value)| value))
}

/// The line of an optional key, if it is set.
fn line_of<T>(setting: &Option<At<T>>) -> Option<u32> {
    setting.as_ref().map(|setting| setting.line)
}

/// Refuses the first of `keys` that is set, as having no effect for `reason`.
fn forbid(keys: &[(&str, Option<u32>)], reason: &str) -> Result<(), Problem> {
    let set = keys.iter().find_map(|&(key, line)| Some((key, line?)));
    set.map_or(Ok(()), |(key, line)| Err(Problem::new(line, format_args!("`{key}` has no effect {reason}"))))
}
