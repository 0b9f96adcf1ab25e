//! A serde deserializer over the tree, whose errors name the key and its line.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, SeqAccess, Visitor};

use super::tree::{Kind, Node};
use super::{keys, scalar};
use crate::rules::config::LOCATED;
use crate::rules::diagnostic::{Notes, Problem, Quoted, refuse, suggest};

#[derive(Clone, Copy)]
pub struct Reader<'n, 'a> {
    pub node: &'n Node<'a>,
    /// The key that the node is the value of, or an item of. Empty at the top.
    pub key: &'n str,
    pub notes: &'n RefCell<Notes>,
}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(0, message)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(0, format_args!("`{field}` is missing; add it"))
    }
}

impl<'n, 'a> Reader<'n, 'a> {
    fn expected(self, wanted: &str) -> Problem {
        let found = match &self.node.kind {
            Kind::Null => "nothing".to_owned(),
            Kind::Plain(text) | Kind::Quoted(text) => Quoted(text).to_string(),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a mapping".to_owned(),
        };
        let subject = if self.key.is_empty() { "a config file".to_owned() } else { format!("`{}`", self.key) };
        let is_list_of_limits = self.key == "rate_limit" && matches!(self.node.kind, Kind::List(_));
        let advice = if is_list_of_limits { "; a list of limits goes under `rate_limits`" } else { "" };
        Problem::new(self.node.line, format_args!("{subject} takes {wanted}, but has {found}{advice}"))
    }

    fn scalar<T>(self, wanted: &str, parse: impl FnOnce(&'n str) -> Option<T>) -> Result<T, Problem> {
        self.node.text().and_then(parse).ok_or_else(|| self.expected(wanted))
    }

    fn warn(self, message: impl fmt::Display) {
        self.notes.borrow_mut().insert(Problem::new(self.node.line, message));
    }

    /// Gives this node's line to an error that a config type raised.
    fn locate<T>(self, result: Result<T, Problem>) -> Result<T, Problem> {
        result.map_err(|problem| if problem.line == 0 { Problem { line: self.node.line, ..problem } } else { problem })
    }

    fn items<'de, V: Visitor<'de>>(self, items: &'n [Node<'a>], visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(SeqDeserializer::new(items.iter().map(|node| Self { node, ..self })))
    }
}

impl<'de> Deserializer<'de> for Reader<'_, '_> {
    type Error = Problem;

    /// Free-form content, where a scalar's spelling decides its type.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.node.kind {
            Kind::Null => visitor.visit_unit(),
            Kind::Quoted(text) => visitor.visit_str(text),
            Kind::Plain(text) => match (scalar::boolean(text), scalar::number(text)) {
                (Some(boolean), _) => visitor.visit_bool(boolean),
                (_, Some(number)) => visitor.visit_f64(number),
                _ => visitor.visit_str(text),
            },
            Kind::List(items) => self.items(items, visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.scalar("`true` or `false`", scalar::boolean)?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let count: u32 =
            self.scalar("a whole number from 0 to 4294967295", |text| scalar::integer(text)?.try_into().ok())?;
        if self.node.text().is_some_and(scalar::looks_octal) {
            self.warn(format_args!("`{}` is read as the decimal number {count}; remove its leading zero", self.key));
        }
        visitor.visit_u32(count)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.scalar("a number", scalar::number)?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if let Kind::Plain(text) = &self.node.kind
            && scalar::has_false_edge(text)
        {
            self.warn(format_args!(
                "the curly quote or odd space in {} is part of the text; retype it, or quote it",
                Quoted(text)
            ));
        }
        visitor.visit_str(self.scalar("text (in quotes, if it starts with `[` or `{`)", Some)?)
    }

    /// Null fields never get this far.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.locate(visitor.visit_some(self))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Problem> {
        self.locate(match name {
            LOCATED => visitor.visit_seq(LineThenValue { line: Some(self.node.line), value: self }),
            _ => visitor.visit_newtype_struct(self),
        })
    }

    /// A scalar stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.node.kind {
            Kind::List(items) => self.items(items, visitor),
            Kind::Map(_) => Err(self.expected("a list (start each item with `-`)")),
            _ => self.items(std::slice::from_ref(self.node), visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let Kind::Map(pairs) = &self.node.kind else { return Err(self.expected("a mapping")) };
        let entries = pairs.iter().map(|pair| (&*pair.key, Self { node: &pair.value, ..self }));
        self.locate(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let Kind::Map(pairs) = &self.node.kind else {
            return Err(self.expected(&format!("keys such as `{}: ...`", fields.first().unwrap_or(&name))));
        };
        let values = keys::resolve(pairs, name, fields, &mut self.notes.borrow_mut())?;
        let entries = values.iter().map(|(key, node)| (*key, Reader { node, key, notes: self.notes }));
        self.locate(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let word = self.scalar("a word", Some)?.trim();
        match variants.iter().find(|variant| variant.eq_ignore_ascii_case(word)) {
            Some(variant) => visitor.visit_enum(variant.into_deserializer()),
            None => {
                refuse!(self.node.line, "{} is no choice for `{}`; {}", Quoted(word), self.key, suggest(word, variants))
            }
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if !self.node.has_anchor {
            self.warn(format_args!("`{}` is ignored here, and holds no anchor; move it into a descriptor", self.key));
        }
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u64 f32 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

impl IntoDeserializer<'_, Problem> for Reader<'_, '_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// What an `At` is read from.
struct LineThenValue<'n, 'a> {
    line: Option<u32>,
    value: Reader<'n, 'a>,
}

impl<'de> SeqAccess<'de> for LineThenValue<'_, '_> {
    type Error = Problem;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Problem> {
        match self.line.take() {
            Some(line) => seed.deserialize(line.into_deserializer()).map(Some),
            None => seed.deserialize(self.value).map(Some),
        }
    }
}
