//! A plan as text: each change with what is shown of it and what it sends, then the notes.

use std::fmt;

use serde_json::{Value, json};

use crate::plan::{Change, Plan};

pub struct Snapshot(pub Plan);

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(plan) = self;
        if plan.view(String::new()).in_sync {
            writeln!(f, "in sync")?;
        }
        plan.changes.iter().try_for_each(|change| self.change(f, change))?;
        plan.notes.iter().try_for_each(|note| writeln!(f, "[{}] {note}", note.kind))
    }
}

impl Snapshot {
    fn change(&self, f: &mut fmt::Formatter<'_>, change: &Change) -> fmt::Result {
        let view = change.view();
        writeln!(f, "{}{}: {}", change.step(), if view.drift { " (drift)" } else { "" }, view.summary)?;
        let earlier = self.0.changes.iter().map(Change::step).filter(|step| change.comes_after(step));
        let hidden = change.write.hidden().into_iter().map(|(name, value)| format!("{name} {:?}", value.expose()));
        let details = (earlier.map(|step| ("after", step.to_string())))
            .chain([("write", without_nulls(json!(change.write)).to_string())])
            .chain(hidden.map(|text| ("hidden", text)))
            .chain(view.token_lacks.into_iter().map(|right| ("lacks", right)))
            .chain(view.frozen.map(|reason| ("frozen", reason)));
        details.into_iter().try_for_each(|(label, text)| writeln!(f, "  {label}: {}", text.trim()))
    }
}

/// So that a new setting changes only the snapshots that use it.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(k, v)| (k, without_nulls(v))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
