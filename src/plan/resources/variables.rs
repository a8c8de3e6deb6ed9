//! Variables. Plain ones are compared by reading them; only the server can compare a secret.

use std::collections::BTreeMap;

use super::application::Subject;
use crate::documents::manifest::{Input, ServerReference, Source, Template, is_reserved, server_references};

use crate::model::names::{FieldPath, Place, ResourceId, VariableName};
use crate::model::secret::Secret;
use crate::plan::change::Value;
use crate::plan::facts::{ByName, Names, Variable};
use crate::plan::observation::Reading;
use crate::plan::outputs::Filled;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{Change, Kind, NoteKind, StepId, Write};

type Variables = BTreeMap<VariableName, Secret>;
type Wanted = BTreeMap<VariableName, Filled>;

impl<'a> Planner<'a> {
    pub fn variables_of_existing(&mut self, subject: &Subject<'a>, place: &Place) {
        let Subject { site, resource, .. } = subject;
        let (wanted, unknown) = self.wanted_variables(subject);
        if wanted.is_empty() {
            return;
        }
        let Some(found) = self.need(resource, |facts| facts.variables(site, &subject.wanted.domain)) else { return };
        let is_masked = |name: &str| found.get(name).is_some_and(|variable| variable.written().is_none());
        let is_compared = |name: &str| is_masked(name) && !self.is_ignored(resource, &field(name));
        let known = wanted.iter().filter(|(name, filled)| filled.is_known() && is_compared(name));
        let masked: Variables = known.map(|(name, filled)| (name.clone(), filled.text.clone())).collect();
        let differing = match self.compare_secrets(subject, &masked) {
            Reading::Known(names) => Some(names),
            Reading::Unread(unread) if unread.forbidden => None,
            Reading::Unread(unread) => return self.note(NoteKind::Unread, resource, &unread.reason),
            Reading::NotYet => return,
        };
        let mut unverified: Vec<_> = masked.keys().filter(|_| differing.is_none()).map(|name| &**name).collect();
        // A setting and the new secret that it needs must not be parted by a restart.
        let (awaited, mut waiting) = (unknown.into_iter().find(|name| !found.contains_key(&***name)), Vec::new());
        let (mut comparison, mut set, mut is_a_guess) = (subject.compare(), Wanted::new(), false);
        for (name, filled) in &wanted {
            let current = found.get(&**name).map(Variable::written);
            let fulfilled = match (current, differing) {
                (None, _) => false,
                _ if !filled.awaits.is_empty() => false,
                _ if filled.is_withheld => {
                    unverified.extend((!self.is_ignored(resource, &field(name))).then_some(&**name));
                    continue;
                }
                (Some(Some(current)), _) => *current == filled.text && !filled.is_secret,
                (Some(None), _) if !masked.contains_key(name) => continue,
                (Some(None), Some(differing)) => !differing.contains(&**name),
                (Some(None), None) if self.options.plan_unverified => {
                    is_a_guess = true;
                    false
                }
                (Some(None), None) => continue,
            };
            if awaited.is_some() && !fulfilled && !self.was_settled(resource, &field(name), &filled.value()) {
                waiting.extend((!self.is_ignored(resource, &field(name))).then_some(&**name));
                continue;
            }
            let old = current.map_or(Value::Unset, |current| Value::Hidden(current.cloned()));
            if self.manage(&mut comparison, &field(name), old, filled.value(), fulfilled) {
                set.insert(name.clone(), filled.clone());
            }
        }
        if let Some(awaited) = awaited.filter(|_| !waiting.is_empty()) {
            self.note(
                NoteKind::Unread,
                resource,
                format_args!("will set {} together with {awaited}", waiting.join(", ")),
            );
        }
        if !unverified.is_empty() {
            let message = format!("the token may not compare the secret {}", unverified.join(", "));
            self.note(NoteKind::Unverified, resource, message);
        }
        if let Some(after) = self.references_resolve(subject, place, &texts(&set))
            && let Some(change) = self.set_variables(comparison, &set, after)
        {
            change.unverified = is_a_guess;
        }
        self.warn_of_readable_secrets(subject, found);
        let links = (!subject.wanted.databases.is_empty())
            .then(|| self.facts.databases(site, &subject.wanted.domain).known())
            .flatten();
        let is_linked = |name: &str| links.into_iter().flatten().any(|link| link.owns(name));
        let is_named = |name: &str| subject.wanted.env.contains_key(name) && !is_reserved(name);
        let is_ours = |name: &str| {
            is_named(name)
                || is_linked(name)
                || self.sets_elsewhere(subject, name)
                || self.is_to_go(resource, &field(name))
        };
        let others: Vec<_> = found.keys().filter(|name| !is_ours(name)).collect();
        self.note_unmanaged_parts(subject, "variables", others.into_iter());
    }

    /// Gives the variables that come with the creation. Those that it would drop or choke on follow it.
    pub fn variables_of_new(
        &mut self,
        subject: &Subject<'a>,
        creation: &mut Comparison,
        place: &Place,
        r#type: Option<&str>,
    ) -> Variables {
        let (wanted, _) = self.wanted_variables(subject);
        let Some(after) = self.references_resolve(subject, place, &texts(&wanted)) else { return Variables::new() };
        let (mut follower, mut carried, mut later) = (subject.compare(), Variables::new(), Wanted::new());
        for (name, filled) in wanted {
            let value = filled.text.expose();
            let is_linked = subject.wanted.databases.iter().any(|database| database.variable() == name);
            let needs_a_link =
                subject.wanted.env.get(&name).and_then(|input| input.template()).is_some_and(Template::needs_a_link);
            let waits_for_peer = server_references(value).any(|found| self.peer_to_create(subject, &found).is_some());
            let carries =
                r#type != Some("static") && !value.contains('\n') && !is_linked && !needs_a_link && !waits_for_peer;
            if carries {
                self.manage(creation, &field(&name), Value::Unset, filled.value(), false);
                creation.awaits.extend(filled.awaits.iter().cloned());
                carried.insert(name.clone(), filled.text.clone());
            }
            // A type that is not known may turn out to be static.
            if !carries || r#type.is_none() {
                self.manage(&mut follower, &field(&name), Value::Unset, filled.value(), false);
                later.insert(name, filled);
            }
        }
        self.set_variables(follower, &later, after);
        carried
    }

    /// The server goes by a variable's name and value. A file of the repository is no secret.
    fn warn_of_readable_secrets(&mut self, subject: &Subject, found: &ByName<Variable>) {
        let is_secret = |input: &Input| match input {
            Input::Reference(Source::File(path)) => path.starts_with(['/', '~']),
            other => matches!(other, Input::Reference(_)),
        };
        let is_readable = |name: &str| found.get(name).is_some_and(|variable| variable.value.is_some());
        let exposed = subject.wanted.env.iter().filter(|(name, input)| is_secret(input) && is_readable(name));
        let names: Vec<_> = exposed.map(|(name, _)| &**name).collect();
        if !names.is_empty() {
            let message = format!(
                "Noust shows {} to every reader, and to `export`: if secret, see `noust env mark`",
                names.join(", ")
            );
            self.note(NoteKind::Warning, &subject.resource, message);
        }
    }

    fn set_variables(
        &mut self,
        mut comparison: Comparison,
        variables: &Wanted,
        after: Vec<StepId>,
    ) -> Option<&mut Change> {
        comparison.awaits.extend(variables.values().flat_map(|filled| filled.awaits.iter().cloned()));
        let secrets = variables.iter().filter(|(_, filled)| filled.is_secret).map(|(name, _)| name.clone());
        self.change(comparison, Write::Variables(texts(variables), secrets.collect()), after)
    }

    /// Those that are known, and those whose store is unavailable. Without `NODE_ENV`, which the server sets itself.
    fn wanted_variables(&mut self, subject: &Subject<'a>) -> (Wanted, Vec<&'a VariableName>) {
        let (mut wanted, mut unknown) = (Wanted::new(), Vec::new());
        for (name, input) in subject.wanted.env.iter().filter(|(name, _)| !is_reserved(name)) {
            match self.fill(subject.wanted, input, self.desired.values.of(input)) {
                Some(filled) => drop(wanted.insert(name.clone(), filled)),
                None => unknown.extend(self.lacks_secret(subject, &field(name), input).then_some(name)),
            }
        }
        (wanted, unknown)
    }

    /// A refusal would be audited too, so the server is asked only if it would answer.
    pub fn compare_secrets(&mut self, subject: &Subject, secrets: &Variables) -> Reading<'a, Names> {
        static NONE: Names = Names::new();
        static REFUSED: crate::plan::Unread = crate::plan::Unread { reason: String::new(), forbidden: true };
        if secrets.is_empty() {
            return Reading::Known(&NONE);
        }
        match self.permits(&subject.site, "apps.manage").then(|| self.has_sudo()) {
            Some(Some(true)) => self.facts.differing_secrets(&subject.site, &subject.wanted.domain, secrets),
            Some(None) => Reading::NotYet,
            _ => Reading::Unread(&REFUSED),
        }
    }

    /// Blocks a reference that the server could not expand. Else gives the steps that must come first.
    pub fn references_resolve(
        &mut self,
        subject: &Subject,
        place: &Place,
        variables: &Variables,
    ) -> Option<Vec<StepId>> {
        let mut after = subject.after_creation();
        let mut resolves = true;
        for (name, value) in variables {
            for reference in server_references(value.expose()).filter(|reference| !reference.escaped) {
                after.push(subject.step(Kind::AppMove));
                if let Some(resource) = self.peer_to_create(subject, &reference) {
                    if self.awaits_store(&resource) {
                        self.note(
                            NoteKind::Unread,
                            &subject.resource,
                            format_args!("{name} waits for {resource} to be created"),
                        );
                        resolves = false;
                    }
                    after.push(StepId::of(Kind::AppCreate, resource));
                } else if let Some(lacking) = self.unresolved(subject, place, &reference) {
                    self.block(&subject.resource, format_args!("{name} refers to {lacking} that does not exist: create it in Noust, or correct the reference"));
                    resolves = false;
                }
            }
        }
        resolves.then_some(after)
    }

    fn peer_to_create(&mut self, subject: &Subject, reference: &ServerReference) -> Option<ResourceId> {
        let domain = peer_of(reference).filter(|domain| {
            !self.facts.applications(&subject.site).known().is_some_and(|found| found.contains_key(domain))
        })?;
        let mut named = self.desired.manifest.applications.iter();
        named
            .find(|other| other.server == subject.wanted.server && *other.domain == domain)
            .map(|other| other.resource())
    }

    /// The kind of thing that is missing. Its name is part of a value, so it is not given.
    fn unresolved(&mut self, subject: &Subject, place: &Place, reference: &ServerReference) -> Option<String> {
        let site = &subject.site;
        if let Some(domain) = peer_of(reference) {
            return (!self.facts.applications(site).known()?.contains_key(&domain)).then(|| "an application".into());
        }
        let depth = ["server", "team", "project", "environment"].iter().position(|scope| *scope == reference.scope)?;
        let scope = [&place.team, &place.project, &place.environment].into_iter().take(depth).cloned().collect();
        let shared = self.consult(site, |facts| facts.shared_variables(site, &scope))?;
        (!shared.contains(reference.key)).then(|| format!("a shared variable of its {}", reference.scope))
    }
}

fn texts(variables: &Wanted) -> Variables {
    variables.iter().map(|(name, filled)| (name.clone(), filled.text.clone())).collect()
}

fn peer_of(reference: &ServerReference) -> Option<String> {
    (reference.scope == "peer").then(|| reference.key.split('/').next().unwrap_or_default().to_ascii_lowercase())
}

fn field(name: &str) -> FieldPath {
    FieldPath::entry("env", name)
}
