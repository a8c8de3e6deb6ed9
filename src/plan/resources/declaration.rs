//! An application's declaration, compared here section by section: the server's own check can need an approval.
//!
//! Each section is a change of its own, and sends a declaration that holds nothing else. What the manifest says too is
//! left to the manifest.

mod blocks;
mod domains;
mod pruning;
mod settings;
mod tasks;
mod variables;

use serde_json::Value;

use super::application::Subject;
use crate::documents::declaration::Declaration;
use crate::documents::yaml;
use crate::model::secret::Secret;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{Change, Kind, StepId, Write};

impl<'a> Planner<'a> {
    pub fn declaration_of(&self, subject: &Subject) -> Option<&'a Declaration> {
        self.desired.declaration_of(subject.wanted)
    }

    /// The sections that are the same work for an application that exists and one that is about to.
    pub fn declared_sections(&mut self, subject: &Subject<'a>) {
        let Some(declaration) = self.declaration_of(subject) else { return };
        self.declared_blocks(subject, declaration);
        self.declared_domains(subject, declaration);
        self.declared_tasks(subject, declaration);
    }

    /// Whether a variable that the manifest's `env` lacks is ours all the same.
    pub fn sets_elsewhere(&self, subject: &Subject, name: &str) -> bool {
        self.declaration_of(subject).is_some_and(|declaration| declaration.env.contains_key(name))
            || subject.wanted.files.iter().any(|file| file.variable.as_deref() == Some(name))
    }

    fn declare(
        &mut self,
        subject: &Subject,
        comparison: Comparison,
        kind: Kind,
        document: &Value,
        mut after: Vec<StepId>,
    ) -> Option<&mut Change> {
        after.extend(subject.after_creation());
        self.change(comparison, Write::Declare(kind, Secret::new(yaml::emit(document))), after)
    }

    /// The application on the same site that an earlier change of this plan gives the field to.
    fn rival_for(&self, subject: &Subject, kind: Kind, field: &str) -> Option<String> {
        let mut others = self.plan.changes.iter().filter(|change| change.kind() == kind);
        let rival = others.find(|change| {
            *change.resource.site() == subject.site && change.differences.iter().any(|made| *made.field == *field)
        });
        rival.map(|change| change.resource.name())
    }
}
