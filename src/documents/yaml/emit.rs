//! Writes YAML that a person can edit, and that YAML 1.1 and 1.2 read alike.

use serde_json::Value;

pub fn emit(document: &Value) -> String {
    let mut lines = block(document).join("\n");
    lines.push('\n');
    lines
}

fn block(value: &Value) -> Vec<String> {
    let indented = |line: String| format!("  {line}");
    let mut lines = Vec::new();
    match value {
        Value::Object(entries) => {
            for (key, value) in entries {
                match inline(value) {
                    Some(text) => lines.push(format!("{}: {text}", scalar(key))),
                    None => lines.extend(
                        [format!("{}:", scalar(key))].into_iter().chain(block(value).into_iter().map(indented)),
                    ),
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                let mut rest = inline(item).map_or_else(|| block(item), |text| vec![text]).into_iter();
                lines.extend(rest.next().map(|first| format!("- {first}")));
                lines.extend(rest.map(indented));
            }
        }
        other => lines.extend(inline(other)),
    }
    lines
}

fn inline(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(scalar(text)),
        Value::Array(items) if !items.is_empty() => None,
        Value::Object(entries) if !entries.is_empty() => None,
        other => Some(other.to_string()),
    }
}

/// Bare only where no reader could take it for anything but text.
pub(super) fn scalar(text: &str) -> String {
    const RESERVED: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _-./:@".contains(c))
        && !RESERVED.contains(&text.to_ascii_lowercase().as_str());
    if bare { text.to_owned() } else { quoted(text) }
}

pub(super) fn quoted(text: &str) -> String {
    // JSON leaves these bare, but YAML 1.1 refuses them or takes them for line ends.
    let unsafe_in_yaml =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let escape = |c: char| if unsafe_in_yaml(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_that_could_be_misread_is_quoted() {
        let document = json!({ "list": [{ "NO": "1.10", "b": "a: b", "c": ["git://h/r", "x\ny\u{85}"] }], "n2": null });
        let expected = "list:\n  - \"NO\": \"1.10\"\n    b: \"a: b\"\n    c:\n      - git://h/r\n      - \"x\\ny\\u0085\"\nn2: null\n";
        assert_eq!(emit(&document), expected);
    }
}
