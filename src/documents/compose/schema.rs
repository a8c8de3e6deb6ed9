//! The manifest's JSON Schema for a file as it is written, before composing.

use serde_json::{Value, json};

use super::only;
use crate::documents::manifest::Manifest;
use crate::documents::yaml::FromYaml;
use crate::model::names::{Name, VariableName};

pub fn schema() -> Value {
    let mut schema = Manifest::schema();
    for place in only::PLACES {
        let entry = place
            .iter()
            .filter(|key| **key != "*")
            .fold(&mut schema, |part, key| &mut part["properties"][key]["items"]);
        entry["properties"]["only"] = json!({
            "description": "The environments that have it: all by default.",
            "type": ["array", "string"], "items": { "type": "string" }, "minItems": 1,
        });
    }
    admit_expressions(&mut schema);
    let variables = json!({ "type": ["object", "null"], "propertyNames": { "pattern": VariableName::PATTERN } });
    for (key, mut own) in [
        ("includes", json!({ "type": ["array", "string"], "items": { "type": "string", "minLength": 1 } })),
        ("environments", json!({ "type": "object", "additionalProperties": variables })),
        ("vars", variables),
    ] {
        own["description"] = schema["properties"][key]["description"].take();
        schema["properties"][key] = own;
    }
    schema["definitions"] = json!({ "expression": { "type": "string", "pattern": r"\{\{|\{%|\$\{context\." } });
    // An included file need not repeat the version.
    schema["required"] = json!([]);
    schema
}

/// Any value below the top may be an expression.
fn admit_expressions(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if keywords.get("properties").is_some_and(|fields| fields.get("env_var").is_some()) {
        keywords.shift_remove("required");
        keywords.insert("oneOf".into(), json!([{ "required": ["engine"] }, { "required": ["shared"] }]));
    }
    for (keyword, inner) in keywords {
        let parts: Vec<_> = match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().collect(),
            ("items" | "additionalProperties", part @ Value::Object(_)) => vec![part],
            _ => continue,
        };
        for part in parts {
            admit_expressions(part);
            let description = part.as_object_mut().and_then(|keywords| keywords.shift_remove("description"));
            *part = json!({ "anyOf": [part.take(), { "$ref": "#/definitions/expression" }] });
            if let Some(description) = description {
                part["description"] = description;
            }
        }
    }
}
