//! A secret store that is unavailable leaves unknown what needs it, and nothing else.

use super::NoteKind;
use super::planner::Planner;
use super::resources::application::Subject;
use crate::documents::manifest::Input;
use crate::model::names::ResourceId;

impl Planner<'_> {
    /// Notes the field as unread if it needs such a store. An ignored field needs none, once its application exists.
    pub fn lacks_secret(&mut self, subject: &Subject, field: &str, input: &Input) -> bool {
        let Some(reason) = self.desired.values.outage(input) else { return false };
        let is_needed = subject.found.is_none() || !self.is_ignored(&subject.resource, field);
        if is_needed {
            self.note(NoteKind::Unread, &subject.resource, format_args!("{field} is not known: {reason}"));
        }
        is_needed
    }

    /// Whether the application could not be created now, for want of a secret.
    pub fn awaits_store(&self, resource: &ResourceId) -> bool {
        let named = self.desired.manifest.applications.iter().filter(|application| application.resource() == *resource);
        named.flat_map(|application| application.inputs()).any(|input| self.desired.values.outage(input).is_some())
    }
}
