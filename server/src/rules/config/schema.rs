//! The JSON Schema, and the shapes of values that the config types hold as text.

use std::borrow::Cow;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::DomainConfig;
use crate::limiter::Unit;

/// For editors, which complete and check a config by it.
pub fn json_schema() -> String {
    let mut schema = generate();
    schema.insert("title".to_owned(), "Ration rules".into());
    format!("{:#}\n", schema.as_value())
}

fn generate() -> Schema {
    // The defaults that serde sees only mean "not set"; the descriptions give the real ones.
    let without_defaults = RecursiveTransform(|schema: &mut Schema| drop(schema.remove("default")));
    SchemaSettings::draft07().with_transform(without_defaults).into_generator().into_root_schema_for::<DomainConfig>()
}

/// Where `key` may be written, by the titles of the types that have it.
pub fn places_of(key: &str) -> Option<&'static str> {
    static PLACES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
        let root = generate().to_value();
        let types = root["definitions"].as_object().into_iter().flat_map(|definitions| definitions.values());
        let mut places: HashMap<String, String> = HashMap::new();
        for schema in types.chain([&root]) {
            let (Value::String(title), Value::Object(keys)) = (&schema["title"], &schema["properties"]) else {
                continue;
            };
            for key in keys.keys() {
                places.entry(key.clone()).and_modify(|all| *all = format!("{all} or {title}")).or_insert(title.clone());
            }
        }
        places
    });
    PLACES.get(key).map(String::as_str)
}

macro_rules! shape {
    ($name:ident, $schema:tt) => {
        pub struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

shape!(Text, { "type": ["string", "number", "boolean"] });
shape!(UnitName, { "anyOf": [{ "enum": Unit::ALL.map(Unit::name) }, { "type": "string", "pattern": any_case_units() }] });
shape!(Margin, { "anyOf": [{ "enum": [0, "0", "unbounded"] }, { "type": "string", "pattern": "^[0-9.]+ ?%$" }] });
shape!(FailurePolicy, { "anyOf": [{ "enum": ["share", "allow", "deny"] }, { "type": "integer", "minimum": 0 }] });

/// JSON Schema's patterns have no flag for letter case.
fn any_case_units() -> String {
    let any_case =
        |unit: Unit| unit.name().chars().map(|c| format!("[{c}{}]", c.to_ascii_uppercase())).collect::<String>();
    format!("^({})$", Unit::ALL.map(any_case).join("|"))
}

pub struct OneOrMany<T>(PhantomData<T>);

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}OrList", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    }
}
