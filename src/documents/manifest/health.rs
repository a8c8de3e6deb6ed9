use std::fmt;

use serde_json::{Value, json};

use crate::documents::yaml::{Content, FromYaml, Node, Reader};

/// The answers that count as healthy, spelled as the server stores them.
#[derive(Debug, Clone, PartialEq)]
pub struct StatusCodes(String);

impl FromYaml for StatusCodes {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let items = match &node.content {
            Content::List(items) if !items.is_empty() => items,
            _ => std::slice::from_ref(node),
        };
        let parts: Vec<_> = items.iter().map(|item| reader.parse(item, normal_form)).collect();
        Some(Self(parts.into_iter().collect::<Option<Vec<_>>>()?.join(",")))
    }

    fn schema() -> Value {
        let one = json!({ "type": ["integer", "string"], "minimum": 100, "maximum": 599 });
        json!({ "anyOf": [one, { "type": "array", "items": one, "minItems": 1 }] })
    }
}

impl fmt::Display for StatusCodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn normal_form(text: &str) -> Result<String, String> {
    let code = |text: &str| text.trim().parse::<u16>().ok().filter(|code| (100..=599).contains(code));
    let range = |part: &str| {
        let (low, high) = part.split_once('-').unwrap_or((part, part));
        match (code(low)?, code(high)?) {
            (low, high) if low == high => Some(low.to_string()),
            (low, high) => (low < high).then(|| format!("{low}-{high}")),
        }
    };
    let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
    ranges
        .map(|ranges| ranges.join(","))
        .ok_or_else(|| "must be status codes from 100 to 599, or ranges of them such as 200-299".into())
}
