//! A plan as people and programs see it. Nothing hidden gets past this file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::change::{Difference, Value};
use super::planner::plain;
use super::{Change, Kind, Note, NoteKind, Operation, Plan, StepId};
use crate::model::names::{FieldPath, NodeName, ResourceId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanView {
    /// No change is planned. Only `in_sync` says that the server matches.
    pub empty: bool,
    /// Everything was read and compared, and nothing differs.
    pub in_sync: bool,
    pub digest: String,
    pub actions: Vec<ChangeView>,
    /// The notes that Noust's own client gives as warnings, as text.
    pub warnings: Vec<String>,
    pub unmanaged: Vec<String>,
    /// The applications that git no longer names, and that are switched off.
    #[serde(default)]
    pub retired: Vec<String>,
    pub counts: BTreeMap<Kind, usize>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangeView {
    pub kind: Kind,
    pub target: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<NodeName>,
    pub summary: String,
    /// Needs sudo mode.
    pub elevated: bool,
    /// Sets commands of a declaration, which takes a person's or the target's consent.
    #[serde(default)]
    pub runs_commands: bool,
    pub unverified: bool,
    /// Only undoes what was done on the server.
    pub drift: bool,
    /// Takes away, or puts back, something that git no longer names.
    #[serde(default)]
    pub removes: bool,
    /// Why that takes a person, whatever `prune` says.
    pub doubt: Option<String>,
    pub fields: Vec<FieldView>,
    pub token_lacks: Vec<String>,
    /// The reason of the freeze that holds it.
    pub frozen: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldView {
    pub field: FieldPath,
    pub old: Option<String>,
    pub new: Option<String>,
    /// The values exist and are not shown.
    pub hidden: bool,
    /// The new value is known only once earlier changes are made.
    #[serde(default)]
    pub deferred: bool,
    /// It is the server that moved.
    #[serde(default)]
    pub drift: bool,
}

impl Plan {
    pub fn view(&self, digest: String) -> PlanView {
        self.view_of(self.changes.iter().map(Change::view).collect(), digest)
    }

    pub(super) fn view_of(&self, actions: Vec<ChangeView>, digest: String) -> PlanView {
        let mut counts = BTreeMap::new();
        actions.iter().for_each(|action| *counts.entry(action.kind).or_default() += 1);
        let doubts = [NoteKind::Unread, NoteKind::Blocked, NoteKind::Busy];
        let warnings = self.notes.iter().filter(|note| note.kind == NoteKind::Warning || doubts.contains(&note.kind));
        PlanView {
            empty: actions.is_empty(),
            in_sync: actions.is_empty()
                && !doubts.into_iter().chain([NoteKind::Unverified, NoteKind::Quarantined]).any(|kind| self.has(kind)),
            digest,
            actions,
            warnings: warnings.map(Note::to_string).collect(),
            unmanaged: self
                .notes_of(NoteKind::Unmanaged)
                .filter(|note| note.message.is_empty())
                .map(|note| note.about.to_string())
                .collect(),
            retired: self.retired.iter().map(ResourceId::to_string).collect(),
            counts,
            notes: self.notes.clone(),
        }
    }
}

impl PlanView {
    pub fn count(&self, kind: NoteKind) -> usize {
        self.notes.iter().filter(|note| note.kind == kind).count()
    }
}

impl Change {
    pub fn view(&self) -> ChangeView {
        let view = ChangeView {
            elevated: self.write.rights().1,
            removes: self.removes(),
            doubt: self.doubt().map(ToString::to_string),
            unverified: self.unverified,
            drift: self.is_drift(),
            token_lacks: self.lacks.clone(),
            frozen: self.freeze.as_ref().map(|freeze| plain(&freeze.reason)),
            ..ChangeView::outline(self.kind(), &self.resource, &self.differences)
        };
        ChangeView { summary: view.lines().join("; "), ..view }
    }
}

impl ChangeView {
    pub fn has_drift(&self) -> bool {
        self.drift || self.fields.iter().any(|field| field.drift)
    }

    pub fn is_of(&self, step: &StepId) -> bool {
        step.kind() == Some(self.kind)
            && (self.removes == matches!(step.operation, Operation::Remove(_)) || self.kind == Kind::DeclarationPrune)
            && step.resource.qualified_name() == self.qualified_target()
            && step.entry.as_ref().is_none_or(|entry| self.fields.iter().any(|shown| *shown.field == **entry))
    }

    /// Without all that only the server can tell.
    pub(super) fn outline(kind: Kind, resource: &ResourceId, differences: &[Difference]) -> Self {
        let fields: Vec<_> = differences.iter().map(FieldView::of).collect();
        Self {
            kind,
            target: resource.name(),
            server: resource.site().node().cloned(),
            summary: lines(&fields, false).join("; "),
            elevated: kind.spec().needs_sudo,
            runs_commands: kind.spec().needs_consent,
            unverified: false,
            drift: false,
            removes: false,
            doubt: None,
            fields,
            token_lacks: Vec::new(),
            frozen: None,
        }
    }

    pub(super) fn add_fields(&mut self, mut more: Vec<FieldView>) {
        more.retain(|field| self.fields.iter().all(|known| known.field != field.field));
        self.fields.extend(more);
        self.summary = self.lines().join("; ");
    }

    /// `node:name` on a node.
    pub fn qualified_target(&self) -> String {
        crate::model::names::Site(self.server.clone()).qualify(&self.target)
    }

    /// The summary, a part to a line.
    pub fn lines(&self) -> Vec<String> {
        lines(&self.fields, self.removes)
    }
}

impl FieldView {
    fn of(difference: &Difference) -> Self {
        let text = |value: &Value| match value {
            Value::Unset | Value::Cleared => None,
            Value::Shown(text) => Some(plain(text)),
            Value::Hidden(_) | Value::Later { .. } => Some("***".into()),
        };
        let deferred = matches!(difference.new, Value::Later { .. });
        let hidden =
            deferred || [&difference.old, &difference.new].iter().any(|value| matches!(value, Value::Hidden(_)));
        Self {
            field: difference.field.clone(),
            old: text(&difference.old),
            new: text(&difference.new),
            hidden,
            deferred,
            drift: difference.drifted,
        }
    }

    fn remark(&self) -> &'static str {
        if self.deferred { " (known after apply)" } else { "" }
    }
}

/// Variables share a line, since only their names are shown.
fn lines(fields: &[FieldView], is_removal: bool) -> Vec<String> {
    let (variables, others): (Vec<_>, Vec<_>) =
        fields.iter().partition(|field| field.field.key_in("env").is_some() && !is_removal);
    let mut lines: Vec<_> = others
        .into_iter()
        .map(|view @ FieldView { field, old, new, hidden, .. }| match (old, new.as_deref().unwrap_or("unset")) {
            (Some(name), _) if new.is_none() && matches!(&**field, "name" | "domain") => format!("remove {name}"),
            (Some(_), _) if new.is_none() && (*hidden || is_removal) => format!("remove {field}"),
            (Some(_), _) if *hidden => format!("change {field}{}", view.remark()),
            (None, _) if *hidden => format!("set {field}{}", view.remark()),
            (Some(old), new) => format!("{field}: {old} → {new}"),
            (None, new) => format!("{field}: {new}"),
        })
        .collect();
    for (verb, existed) in [("set", false), ("change", true)] {
        let names: Vec<_> = variables
            .iter()
            .filter(|field| field.old.is_some() == existed)
            .filter_map(|field| Some(field.field.key_in("env")?.to_owned() + field.remark()))
            .collect();
        if !names.is_empty() {
            lines.push(format!("{verb} {}", names.join(", ")));
        }
    }
    lines
}
