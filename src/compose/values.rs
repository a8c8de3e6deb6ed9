//! Between trees and the values of expressions.

use minijinja::Value;
use serde_json::Value as Json;

use crate::yaml::{self, Content, Entry, Node};

/// A number is one only where it prints as it was written, so `1.10` and `004` stay text.
pub fn value_of(node: &Node) -> Value {
    match &node.content {
        Content::Null => Value::from(()),
        Content::List(items) => items.iter().map(value_of).collect::<Vec<_>>().into(),
        Content::Map(entries) => Value::from_pairs(entries.iter().map(|entry| (&*entry.key, value_of(&entry.value)))),
        Content::Scalar(text) | Content::Unfilled(text) => {
            let truth = yaml::truth(text).filter(|_| text.len() > 1).map(Value::from);
            let fraction = || text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from);
            let number = text.parse::<i64>().ok().map(Value::from).or_else(fraction);
            let typed = truth.or(number.filter(|number| number.to_string() == **text));
            typed.filter(|_| node.is_bare).unwrap_or_else(|| Value::from(&**text))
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
