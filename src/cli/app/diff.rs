//! What a declaration would change, line by line. Unlike a plan it shows values and commands: it is for the operator
//! who has the file open.

use diffy::{DiffOptions, Line};

use crate::cli::console::{BAD, GOOD, PLAIN, paint};
use crate::model::secret::printable;
use crate::plan::{Change, Difference, Value};

/// Each line starts with `-`, `+` or a space.
pub fn lines(changes: &[Change]) -> Vec<String> {
    let (old, new) = (side(changes, |difference| &difference.old), side(changes, |difference| &difference.new));
    let patch = DiffOptions::new().set_context_len(old.len()).create_patch(&old, &new);
    let lines = patch.hunks().iter().flat_map(|hunk| hunk.lines()).map(|line| match line {
        Line::Context(text) => format!(" {text}"),
        Line::Delete(text) => format!("-{text}"),
        Line::Insert(text) => format!("+{text}"),
    });
    lines.map(|line| printable(line.trim_end_matches('\n'))).collect()
}

pub fn coloured(lines: &[String]) -> String {
    let coloured = lines.iter().map(|line| match line.chars().next() {
        Some('-') => paint(BAD, line),
        Some('+') => paint(GOOD, line),
        _ => paint(PLAIN, line),
    });
    coloured.collect::<Vec<_>>().join("\n")
}

/// The fields that differ, under their sections, as they are before or after.
fn side(changes: &[Change], pick: fn(&Difference) -> &Value) -> String {
    let (mut text, mut open) = (String::new(), None);
    for difference in changes.iter().flat_map(|change| &change.differences) {
        let (section, key) = difference.field.parts().unzip();
        if std::mem::replace(&mut open, section) != section {
            text.extend(section.map(|section| format!("{section}:\n")));
        }
        let value = match pick(difference) {
            Value::Unset | Value::Cleared => continue,
            Value::Shown(value) => value,
            Value::Hidden(value) => value.as_ref().map_or("***", |value| value.expose()),
            Value::Later { expression, .. } => expression.expose(),
        };
        let label = key.map_or_else(|| difference.field.to_string(), |key| format!("  {key}"));
        if value.contains('\n') {
            text += &format!("{label}:\n");
            text.extend(value.lines().map(|line| format!("    {line}\n")));
        } else {
            text += &format!("{label}: {value}\n");
        }
    }
    text
}
