//! What a target owns on its server, and what becomes of each thing when git stops naming it.

use askama::Template;
use askama::filters::HtmlSafe;

use super::parts::count;
use crate::adapters::store::Store;
use crate::plan::{OwnedField, Provenance};
use crate::policy::target::{Commands, Status};

/// More than this are left to the command line, so that a page stays small.
const SHOWN: usize = 200;

#[derive(Template)]
#[template(path = "ownership.html", whitespace = "minimize")]
pub struct Ownership<'a> {
    tally: Vec<(Provenance, usize)>,
    retired: &'a [String],
    /// Empty if the store cannot be read.
    fields: Vec<OwnedField>,
    command: String,
}

impl HtmlSafe for Ownership<'_> {}

impl<'a> Ownership<'a> {
    /// It blocks.
    pub fn of(status: &'a Status, store: &Store, commands: &Commands) -> Self {
        let (state, name) = (&status.state, &status.identity.name);
        let managed = state.server.clone().and_then(|server| store.managed_fields(server, name.clone()).wait().ok());
        Self {
            tally: state.owns.iter().map(|(provenance, count)| (*provenance, *count)).collect(),
            retired: state.plan().map_or(&[], |plan| &plan.retired),
            fields: managed.iter().flat_map(|managed| managed.owned()).take(SHOWN).collect(),
            command: commands.line("status", &["--owned"]),
        }
    }

    fn total(&self) -> usize {
        self.tally.iter().map(|(_, count)| count).sum()
    }
}
