//! A declaration's variables. They are read as they were written: the export has its references expanded.

use std::collections::BTreeMap;

use serde_json::{Map, json};

use crate::documents::manifest::server_references;
use crate::model::names::{Place, VariableName};
use crate::model::secret::Secret;
use crate::plan::change::Value;
use crate::plan::observation::Reading;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::resources::application::Subject;
use crate::plan::{Kind, NoteKind};

type Variables = BTreeMap<VariableName, Secret>;

impl<'a> Planner<'a> {
    pub fn declared_variables(&mut self, subject: &Subject<'a>, place: &Place) {
        let (mut wanted, mut comparison) = (self.declared_values(subject), subject.compare());
        let Some(standing) = self.standing_of(subject, &wanted) else { return };
        wanted.retain(|name, value| {
            standing.get(name).is_some_and(|(old, fulfilled)| {
                let new = Value::Hidden(Some(value.clone()));
                self.manage(&mut comparison, &format!("env.{name}"), old.clone(), new, *fulfilled)
            })
        });
        self.declare_variables(subject, comparison, place, &wanted);
    }

    /// Gives the variables that come with the creation, so that its first start has them. The others follow it.
    pub fn declared_variables_of_new(
        &mut self,
        subject: &Subject<'a>,
        creation: &mut Comparison,
        place: &Place,
        r#type: Option<&str>,
    ) -> Variables {
        let (mut follower, mut carried, mut later) = (subject.compare(), Variables::new(), Variables::new());
        for (name, value) in self.declared_values(subject) {
            let (field, new) = (format!("env.{name}"), Value::Hidden(Some(value.clone())));
            let carries = r#type != Some("static") && server_references(value.expose()).next().is_none();
            if carries {
                self.manage(creation, &field, Value::Unset, new.clone(), false);
                carried.insert(name.clone(), value.clone());
            }
            // A static site drops them, and a type that is not known may turn out to be that.
            if !carries || r#type.is_none() {
                self.manage(&mut follower, &field, Value::Unset, new, false);
                later.insert(name, value);
            }
        }
        self.declare_variables(subject, follower, place, &later);
        carried
    }

    /// For each variable that can be compared: what the application has, and whether that is as wanted.
    pub fn standing_of(
        &mut self,
        subject: &Subject<'a>,
        wanted: &Variables,
    ) -> Option<BTreeMap<VariableName, (Value, bool)>> {
        let Subject { site, resource, .. } = subject;
        let (mut standing, mut masked) = (BTreeMap::new(), Variables::new());
        for (name, value) in wanted {
            let found = self.need(resource, |facts| facts.variables(site, &subject.wanted.domain))?.get(&**name);
            match found.map(|variable| variable.written()) {
                None => drop(standing.insert(name.clone(), (Value::Unset, false))),
                Some(Some(old)) => {
                    drop(standing.insert(name.clone(), (Value::Hidden(Some(old.clone())), old == value)))
                }
                Some(None) if self.is_ignored(resource, &format!("env.{name}")) => {}
                Some(None) => drop(masked.insert(name.clone(), value.clone())),
            }
        }
        match self.compare_secrets(subject, &masked) {
            Reading::Known(differing) => {
                for name in masked.into_keys() {
                    let fulfilled = !differing.contains(&*name);
                    standing.insert(name, (Value::Hidden(None), fulfilled));
                }
            }
            Reading::Unread(unread) if unread.forbidden => {
                let names: Vec<_> = masked.keys().map(|name| &**name).collect();
                let message = format!("the token may not compare {}, which the server hides", names.join(", "));
                self.note(NoteKind::Unverified, resource, message);
            }
            Reading::Unread(unread) => self.note(NoteKind::Unread, resource, &unread.reason),
            Reading::NotYet => return None,
        }
        Some(standing)
    }

    fn declared_values(&self, subject: &Subject) -> Variables {
        let declared = self.declaration_of(subject).into_iter().flat_map(|declaration| declaration.env.iter());
        let own = declared.filter(|(name, _)| !subject.wanted.env.contains_key(name));
        own.map(|(name, value)| (name.clone(), value.value.0.clone())).collect()
    }

    fn declare_variables(&mut self, subject: &Subject<'a>, comparison: Comparison, place: &Place, set: &Variables) {
        if let Some(after) = self.references_resolve(subject, place, set) {
            let env: Map<_, _> = set.iter().map(|(name, value)| (name.to_string(), value.expose().into())).collect();
            self.declare(subject, comparison, Kind::DeclarationEnv, &json!({ "env": env }), after);
        }
    }
}
