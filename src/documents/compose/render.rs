//! A composed tree as one document, which any reader of YAML takes as we do.

use serde_json::{Value, json};

use super::{placeholders, shield};
use crate::documents::manifest::Manifest;
use crate::documents::yaml::{self, Content, FromYaml, Node};

pub fn document(tree: &Node) -> Value {
    // What is left for the server to fill needs composing once more, and then so does all other text.
    let stays_composed = tree.get("shared").is_some_and(|shared| !shared.is_empty_section()) || has_unfilled(tree);
    let mut rest = typed(tree, &Manifest::schema(), stays_composed);
    let mut document = if stays_composed { json!({ "version": 1, "vars": {} }) } else { json!({ "version": 1 }) };
    if let (Some(document), Some(rest)) = (document.as_object_mut(), rest.as_object_mut()) {
        rest.retain(|_, section| !section.is_null() && *section != json!({}));
        document.append(rest);
    }
    document
}

fn has_unfilled(node: &Node) -> bool {
    matches!(node.content, Content::Unfilled(_)) || node.children().any(has_unfilled)
}

/// A scalar is text, unless its field is a number or a switch.
fn typed(node: &Node, schema: &Value, escapes: bool) -> Value {
    let schema = schema["anyOf"].get(0).unwrap_or(schema);
    let wants = |kind: &str| schema["type"] == kind || schema["type"][0] == kind;
    match &node.content {
        Content::Null => Value::Null,
        Content::Unfilled(text) => shield::escape(text).into(),
        Content::Scalar(text) => {
            let number = yaml::whole_number(text).filter(|_| wants("integer")).map(|(number, _)| number.into());
            let switch = yaml::truth(text).filter(|_| wants("boolean")).map(Value::from);
            let text = if escapes { shield::escape(&placeholders::escape(text)) } else { text.to_string() };
            number.or(switch).unwrap_or(text.into())
        }
        Content::List(items) => {
            items.iter().map(|item| typed(item, schema.get("items").unwrap_or(schema), escapes)).collect()
        }
        Content::Map(entries) => {
            let field = |key: &str| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            entries
                .iter()
                .map(|entry| (entry.key.to_string(), typed(&entry.value, field(&entry.key), escapes)))
                .collect()
        }
    }
}
