//! Spells an event as one record, whatever its fields hold.

use std::fmt::{Debug, Write};

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

use super::Format;

#[derive(Default)]
struct Fields {
    message: String,
    /// Each with whether text is to show it bare, as its own formatting spelled it.
    others: Vec<(&'static str, Value, bool)>,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            name => self.others.push((name, format!("{value:?}").into(), true)),
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.others.push((field.name(), value.into(), false));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.others.push((field.name(), value.into(), false));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.others.push((field.name(), value.into(), false));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.others.push((field.name(), value.into(), false));
    }
}

pub fn spell(event: &Event<'_>, format: Format, time: &str) -> String {
    let (mut fields, level) = (Fields::default(), *event.metadata().level());
    event.record(&mut fields);
    match format {
        Format::Text => text(time, level, &fields),
        Format::Json => json(time, level, &fields),
    }
}

fn text(time: &str, level: Level, fields: &Fields) -> String {
    let mut line = format!("{time} {level:>5} ");
    push_escaped(&mut line, &fields.message);
    for (name, value, is_bare) in &fields.others {
        let _ = write!(line, " {name}=");
        match value {
            Value::String(text) if *is_bare => push_escaped(&mut line, text),
            value => push_escaped(&mut line, &value.to_string()),
        }
    }
    line + "\n"
}

fn push_escaped(line: &mut String, text: &str) {
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
            line.extend(c.escape_default())
        } else {
            line.push(c)
        }
    }
}

/// With the reference's names for the first three fields, and for the levels.
fn json(time: &str, level: Level, fields: &Fields) -> String {
    let level = if level == Level::WARN { "warning".to_owned() } else { level.as_str().to_lowercase() };
    let mut line = format!(r#"{{"@timestamp":"{time}","level":"{level}","@message":{}"#, Value::from(&*fields.message));
    fields.others.iter().for_each(|(name, value, _)| _ = write!(line, r#","{name}":{value}"#));
    line + "}\n"
}
