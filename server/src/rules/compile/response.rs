use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use http::HeaderName;

use crate::rules::Response;
use crate::rules::config::{At, Header, ResponseConfig};
use crate::rules::diagnostic::{Problem, Quoted, refuse};
use crate::rules::response::{Escape, Template};

/// Of a header's name or a content type, which each rule with a `response` holds a copy of.
const LONGEST_NAME: usize = 256;
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
/// A number under one of these names would break the message it is added to.
const RESERVED_HEADERS: [&str; 8] =
    ["connection", "content-encoding", "content-length", "content-type", "host", "te", "transfer-encoding", "upgrade"];

/// The domain's body, parsed once for each way of escaping, however many rules inherit it.
pub type InheritedBodies = HashMap<Option<Escape>, Arc<Template>>;

/// Each key that `own` leaves out comes from `inherited`.
pub fn compile(
    own: &At<ResponseConfig>,
    inherited: Option<&ResponseConfig>,
    bodies: &mut InheritedBodies,
) -> Result<Response, Problem> {
    let layers = || [Some(&own.value), inherited].into_iter().flatten();
    let chosen = layers().find_map(|layer| layer.headers.as_deref()).unwrap_or_default();
    for (from, to) in own.rename.iter().flatten() {
        if !chosen.iter().any(|header| header.name().eq_ignore_ascii_case(from)) {
            refuse!(to.line, "{} is renamed but not sent; list it under `headers`", Quoted(from));
        }
    }
    let renames = layers().find_map(|layer| layer.rename.as_ref());
    let mut headers: Vec<(Header, String)> = Vec::new();
    for &header in chosen {
        let renamed = renames.into_iter().flatten().find(|(from, _)| header.name().eq_ignore_ascii_case(from));
        let name = renamed.map_or_else(|| Ok(header.name().to_owned()), |(_, to)| header_name(to))?;
        if headers.iter().any(|(_, earlier)| *earlier == name) {
            refuse!(own.line, "the header `{name}` would be sent twice; remove or rename one");
        }
        headers.push((header, name));
    }

    let content_type = layers().find_map(|layer| layer.content_type.as_ref()).map_or(Ok(PLAIN_TEXT), media_type)?;
    let body = layers().find_map(|layer| layer.body.as_ref()).filter(|body| !body.is_empty());
    let body = match body {
        None => None,
        Some(text) if own.body.is_some() => Some(Arc::new(Template::parse(text, content_type, text.line)?)),
        Some(text) => Some(Arc::clone(match bodies.entry(Escape::for_type(content_type)) {
            Entry::Occupied(parsed) => parsed.into_mut(),
            Entry::Vacant(place) => place.insert(Arc::new(Template::parse(text, content_type, own.line)?)),
        })),
    };
    Ok(Response {
        headers,
        reset: layers().find_map(|layer| layer.reset).unwrap_or_default(),
        content_type: content_type.to_owned(),
        body,
    })
}

/// In lower case.
pub fn header_name(text: &At<String>) -> Result<String, Problem> {
    match HeaderName::try_from(short(text)?) {
        Ok(name) if !RESERVED_HEADERS.contains(&name.as_str()) => Ok(name.as_str().to_owned()),
        Ok(name) => refuse!(text.line, "HTTP needs the header `{name}` for itself; choose another name"),
        Err(_) => refuse!(text.line, "{} cannot name a header; use letters, digits and `-`", Quoted(text)),
    }
}

fn short(text: &At<String>) -> Result<&str, Problem> {
    if text.len() > LONGEST_NAME {
        refuse!(text.line, "{} is over {LONGEST_NAME} bytes; shorten it", Quoted(text));
    }
    Ok(text.trim())
}

fn media_type(text: &At<String>) -> Result<&str, Problem> {
    let trimmed = short(text)?;
    if !trimmed.contains('/') || !trimmed.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        refuse!(text.line, "{} is not a content type; write one like `application/json`", Quoted(text));
    }
    Ok(trimmed)
}
