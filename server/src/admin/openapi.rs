//! The OpenAPI document of the JSON API, made from the same `.proto` file as the API.

use std::collections::HashMap;

use pbjson_types::field_descriptor_proto::{Label, Type};
use pbjson_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet,
};
use prost::Message;
use serde_json::{Map, Value, json};

const PACKAGE: &str = "ration.admin.v1";
const CALLERS_PACKAGE: &str = "ration.v1";
/// The messages of that package which this one uses.
const BORROWED: [&str; 3] = ["CheckRequest", "Descriptor", "Entry"];

/// Field numbers of `descriptor.proto`, which make up the paths that comments are filed under.
const FILE_MESSAGE: i32 = 4;
const FILE_ENUM: i32 = 5;
const FILE_SERVICE: i32 = 6;
const MESSAGE_ENUM: i32 = 4;
/// A field of a message, a value of an enum, or a method of a service.
const MEMBER: i32 = 2;

const ERRORS: [(&str, &str); 6] = [
    ("400", "The request is not valid."),
    ("401", "A valid token is needed."),
    ("403", "The token may not do this, or the call comes from a page of another origin."),
    ("404", "There is no such domain, rule, mode or override."),
    ("429", "The fleet holds as many changes of this kind as it can."),
    ("503", "Redis took too long."),
];

pub fn document() -> Option<Value> {
    let files = FileDescriptorSet::decode(ration_proto::FILE_DESCRIPTOR_SET).ok()?.file;
    let file = files.iter().find(|file| file.package() == PACKAGE)?;
    let comments = Comments::of(file);
    let mut schemas = Map::new();
    let callers = files.iter().find(|file| file.package() == CALLERS_PACKAGE)?;
    for (message, at) in callers.message_type.iter().zip(0..).filter(|(message, _)| BORROWED.contains(&message.name()))
    {
        schemas.insert(message.name().into(), Comments::of(callers).message(message, &[FILE_MESSAGE, at]));
    }
    for (message, at) in file.message_type.iter().zip(0..) {
        schemas.insert(message.name().into(), comments.message(message, &[FILE_MESSAGE, at]));
        for (nested, inner) in message.enum_type.iter().zip(0..) {
            schemas
                .insert(nested.name().into(), comments.enumeration(nested, &[FILE_MESSAGE, at, MESSAGE_ENUM, inner]));
        }
    }
    for (enumeration, at) in file.enum_type.iter().zip(0..) {
        schemas.insert(enumeration.name().into(), comments.enumeration(enumeration, &[FILE_ENUM, at]));
    }

    let body = |name: &str| json!({"application/json": {"schema": reference(name)}});
    let mut paths = Map::new();
    for (method, at) in file.service.first()?.method.iter().zip(0..) {
        let mut responses = json!({"200": {"description": "Done.", "content": body(method.output_type())}});
        ERRORS.iter().for_each(|(code, _)| responses[code] = json!({"$ref": format!("#/components/responses/{code}")}));
        let request = json!({"required": true, "content": body(method.input_type())});
        let operation = json!({"operationId": method.name(), "requestBody": request, "responses": responses});
        let post = comments.describe(operation, &[FILE_SERVICE, 0, MEMBER, at]);
        paths.insert(format!("/v1/{}", method.name()), json!({"post": post}));
    }
    let error = |why| json!({"description": why, "content": {"text/plain": {"schema": {"type": "string"}}}});
    let errors: Map<_, _> = ERRORS.into_iter().map(|(code, why)| (code.to_owned(), error(why))).collect();
    Some(json!({
        "openapi": "3.1.0",
        "info": comments.describe(json!({"title": "Ration admin API", "version": "1"}), &[FILE_SERVICE, 0]),
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": errors,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }))
}

fn reference(type_name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{}", type_name.rsplit('.').next().unwrap_or_default())})
}

/// As proto3's JSON mapping writes it.
fn field_schema(field: &FieldDescriptorProto) -> Value {
    let one = match (field.r#type(), field.type_name()) {
        (_, ".google.protobuf.Duration") => json!({"type": "string", "pattern": r"^[0-9]+(\.[0-9]+)?s$"}),
        (_, ".google.protobuf.Timestamp") => json!({"type": "string", "format": "date-time"}),
        (Type::Message | Type::Enum, name) => reference(name),
        (Type::Bool, _) => json!({"type": "boolean"}),
        (Type::Double | Type::Float, _) => json!({"type": "number"}),
        (Type::Uint32, _) => json!({"type": "integer", "minimum": 0, "maximum": u32::MAX}),
        (Type::Uint64, _) => json!({"type": "string", "format": "uint64"}),
        _ => json!({"type": "string"}),
    };
    if field.label() == Label::Repeated { json!({"type": "array", "items": one}) } else { one }
}

struct Comments<'f>(HashMap<&'f [i32], String>);

impl<'f> Comments<'f> {
    fn of(file: &'f FileDescriptorProto) -> Self {
        let places = file.source_code_info.iter().flat_map(|info| &info.location);
        let one_line = |comment: &str| comment.split_whitespace().collect::<Vec<_>>().join(" ");
        Self(places.filter_map(|place| Some((&place.path[..], one_line(place.leading_comments.as_ref()?)))).collect())
    }

    fn describe(&self, mut value: Value, path: &[i32]) -> Value {
        if let Some(comment) = self.0.get(path) {
            value["description"] = comment.as_str().into();
        }
        value
    }

    fn member(&self, value: Value, path: &[i32], at: i32) -> Value {
        self.describe(value, &[path, &[MEMBER, at]].concat())
    }

    fn message(&self, message: &DescriptorProto, path: &[i32]) -> Value {
        let fields = message.field.iter().zip(0..);
        let properties: Map<_, _> = fields
            .map(|(field, at)| (field.json_name().to_owned(), self.member(field_schema(field), path, at)))
            .collect();
        self.describe(json!({"type": "object", "properties": properties}), path)
    }

    fn enumeration(&self, enumeration: &EnumDescriptorProto, path: &[i32]) -> Value {
        let values = enumeration.value.iter().zip(0..);
        let values: Vec<_> = values.map(|(value, at)| self.member(json!({"const": value.name()}), path, at)).collect();
        self.describe(json!({"type": "string", "oneOf": values}), path)
    }
}
