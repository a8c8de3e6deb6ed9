//! Between trees and the values of expressions.

use serde_json::Value as Json;

use crate::documents::yaml::{self, Content, Entry, Node};

/// A number is one only where it prints as it was written, so `1.10` and `004` stay text.
pub fn json_of(node: &Node) -> Json {
    match &node.content {
        Content::Null => Json::Null,
        Content::List(items) => items.iter().map(json_of).collect(),
        Content::Map(entries) => entries.iter().map(|entry| (entry.key.to_string(), json_of(&entry.value))).collect(),
        Content::Scalar(text) | Content::Unfilled(text) => {
            let truth = yaml::truth(text).filter(|_| text.len() > 1).map(Json::from);
            let fraction = || text.parse::<f64>().ok().filter(|_| !text.contains('e')).map(Json::from);
            let number = text.parse::<i64>().ok().map(Json::from).or_else(fraction);
            let typed = truth.or(number.filter(|number| number.is_number() && *number.to_string() == **text));
            typed.filter(|_| node.is_bare).unwrap_or_else(|| Json::from(&**text))
        }
    }
}

/// All of it is at the position of `place`.
pub fn node_of(value: Json, place: &Node) -> Node {
    let entry = |(key, value): (String, Json)| Entry {
        key: key.into(),
        position: place.position,
        value: node_of(value, place),
    };
    match value {
        Json::Null => place.with(Content::Null),
        Json::String(text) => place.with(Content::Scalar(text.into())),
        Json::Array(items) => place.with(Content::List(items.into_iter().map(|item| node_of(item, place)).collect())),
        Json::Object(entries) => place.with(Content::Map(entries.into_iter().map(entry).collect())),
        typed => Node { is_bare: true, ..place.with(Content::Scalar(typed.to_string().into())) },
    }
}
