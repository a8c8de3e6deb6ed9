//! YAML as Noust reads and writes it: version 1.1, in which a bare `yes` is true and a bare `1.10` is 1.1.

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

/// Nothing for text that is not YAML, or that has an alias.
pub fn load(text: &str) -> Option<Value> {
    let events: Vec<_> = Parser::new_from_str(text).map(|item| Some(item.ok()?.0)).collect::<Option<_>>()?;
    let mut events =
        events.into_iter().skip_while(|event| matches!(event, Event::StreamStart | Event::DocumentStart(_)));
    match events.next()? {
        Event::StreamEnd => Some(Value::Null),
        first => node(first, &mut events),
    }
}

fn node<'a>(first: Event<'a>, rest: &mut impl Iterator<Item = Event<'a>>) -> Option<Value> {
    match first {
        Event::Scalar(text, ScalarStyle::Plain, ..) => Some(bare(&text)),
        Event::Scalar(text, ..) => Some(text.into()),
        Event::SequenceStart(..) => {
            let mut items = Vec::new();
            while let Some(event) = rest.next().filter(|event| *event != Event::SequenceEnd) {
                items.push(node(event, rest)?);
            }
            Some(items.into())
        }
        Event::MappingStart(..) => {
            let mut entries = Map::new();
            while let Event::Scalar(key, ..) = rest.next()? {
                entries.insert(key.into(), node(rest.next()?, rest)?);
            }
            Some(entries.into())
        }
        _ => None,
    }
}

fn bare(text: &str) -> Value {
    match &*text.to_lowercase() {
        "" | "~" | "null" => Value::Null,
        "true" | "yes" | "on" => true.into(),
        "false" | "no" | "off" => false.into(),
        _ => text.parse().map_or_else(|_| text.into(), Value::Number),
    }
}

/// The top two levels as blocks, and what is below them in flow style.
pub fn dump(document: &Map<String, Value>) -> String {
    let section = |(name, value): (&String, &Value)| match value.as_object().filter(|entries| !entries.is_empty()) {
        Some(entries) => {
            let lines = entries.iter().map(|(key, value)| format!("  {key}: {value}\n"));
            format!("{name}:\n{}", lines.collect::<String>())
        }
        None => format!("{name}: {value}\n"),
    };
    if document.is_empty() { "{}\n".into() } else { document.iter().map(section).collect() }
}
