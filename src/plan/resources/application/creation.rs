//! A new application. It is created only if all of it can be had: half of one would not pass its health check.

use super::Subject;
use crate::model::diagnostic::{likely_meant, suggest};
use crate::model::names::{Place, Slug};
use crate::model::secret::Secret;
use crate::plan::change::{Difference, Value};
use crate::plan::facts::{HealthGate, Limits};
use crate::plan::planner::Planner;
use crate::plan::{NewApplication, NoteKind, Seed, Write};

impl<'a> Planner<'a> {
    pub(super) fn new_application(&mut self, subject: &Subject<'a>, existence: Vec<Difference>) {
        let (changes, notes) = (self.plan.changes.len(), self.plan.notes.len());
        let planned = self.creation(subject, existence).is_some();
        let hindered =
            self.plan.notes[notes..].iter().any(|note| matches!(note.kind, NoteKind::Blocked | NoteKind::Unread));
        if hindered || !planned {
            self.plan.changes.truncate(changes);
        }
    }

    fn creation(&mut self, subject: &Subject<'a>, existence: Vec<Difference>) -> Option<()> {
        let Subject { wanted, site, resource, .. } = subject;
        let unseen = "the token does not see it, and it may belong to another team: name its `team` to have it created";
        if wanted.team.is_none() && !self.absence_is_certain(site, resource, unseen) {
            return None;
        }
        let mut place =
            Place { team: Slug::default_owner(), project: Slug::default_owner(), environment: Slug::production() };
        let mut comparison = subject.compare();
        comparison.differences = existence;
        self.overlay_place(&mut comparison, &mut place, wanted);
        let placed = wanted.team.is_some() || wanted.project.is_some() || wanted.environment.is_some();
        let after = if placed { self.ensure_place(site, &place)? } else { Vec::new() };

        if wanted.source.is_none() && wanted.recipe.is_none() {
            self.block(resource, "does not exist, and has no `source` or `recipe` to create it from");
            return None;
        }
        if let Some(job) = self.facts.active_jobs(site).known()?.iter().find(|job| job.creates) {
            let reason =
                format_args!("created once job {} has ended: two creations at a time get the same port", job.id);
            self.note(NoteKind::Busy, resource, reason);
            return None;
        }
        self.check_domain_is_free(subject, &wanted.domain);
        self.check_port_is_free(subject);
        let detected = self.type_of_new(subject);

        let source = wanted.source.as_deref().map(Secret::new);
        let (mut limits, mut gate) = (Limits::default(), HealthGate::default());
        let origin = [
            ("source", wanted.source.as_deref()),
            ("recipe", wanted.recipe.as_deref()),
            ("branch", wanted.branch.as_deref()),
        ];
        let drifted = comparison.differences.iter().all(|difference| difference.drifted);
        for (field, value) in origin.into_iter().filter(|(_, value)| value.is_some()) {
            comparison.differences.push(Difference {
                field: field.into(),
                old: Value::Unset,
                new: Value::of(value),
                drifted,
            });
        }
        self.overlay_limits(subject, &mut comparison, &mut limits);
        self.overlay_health(subject, &mut comparison, &mut gate);
        self.overlay_declared_limits(subject, &mut comparison, &mut limits);
        self.overlay_declared_health(subject, &mut comparison, &mut gate);
        let database = self.databases_of_new(subject, &mut comparison, detected);
        let mut variables = self.variables_of_new(subject, &mut comparison, &place, detected);
        variables.extend(self.declared_variables_of_new(subject, &mut comparison, &place, detected));
        self.aliases(subject);
        self.files(subject, detected);
        self.declared_sections(subject);
        self.backups(subject);
        let seed = self.seed(subject, &mut comparison, detected)?;
        // Nothing could be detected from a stand-in.
        let r#type = wanted.fixed_type().or(detected.filter(|_| seed == Seed::StandIn));

        let new = NewApplication {
            source,
            recipe: wanted.recipe.as_deref().map(str::to_owned),
            r#type: r#type.map(str::to_owned),
            branch: wanted.branch.as_deref().map(str::to_owned),
            seed,
            port: self.port_of_new(subject),
            ssl: wanted.ssl.unwrap_or(true),
            place,
            variables,
            limits,
            gate,
            database,
        };
        comparison.forget_defaults();
        self.change(comparison, Write::Create(Box::new(new)), after).map(|_| ())
    }

    /// Checks the recipe, or the source and its branch. `None` where the type cannot be known beforehand.
    fn type_of_new(&mut self, subject: &Subject<'a>) -> Option<&'a str> {
        let Subject { wanted, site, resource, .. } = subject;
        if let Some(name) = wanted.fixed_type()
            && let Some(types) = self.consult(site, |facts| facts.types(site))
            && !types.contains(&name.to_ascii_lowercase())
        {
            self.block(
                resource,
                format_args!("the server knows no type {name}; {}", suggest(name, types.iter().map(String::as_str))),
            );
        }
        let judgement = if let Some(recipe) = wanted.recipe.as_deref() {
            let recipes = self.consult(site, |facts| facts.recipes(site))?;
            let found = recipes.get(&recipe.to_ascii_lowercase());
            if found.is_none() {
                let advice = likely_meant(recipe, recipes.keys().map(String::as_str))
                    .map(|meant| format!("did you mean `{meant}`?"));
                let advice = advice.as_deref().unwrap_or("see `noust recipe list`");
                self.block(resource, format_args!("the server has no recipe {recipe}; {advice}"));
            }
            found
        } else {
            let source = wanted.source.as_deref().filter(|source| self.may_inspect(site, source));
            let source = source.filter(|_| wanted.revision.is_none() || wanted.image().is_none());
            let branch = wanted.branch.as_deref().map(str::to_owned);
            source.and_then(|source| self.consult(resource, |facts| facts.source(site, &Secret::new(source), &branch)))
        };
        if let Some(Err(reason)) = judgement {
            self.block(resource, reason);
        }
        wanted
            .fixed_type()
            .or(judgement.and_then(|judgement| judgement.as_deref().ok()).filter(|name| !name.is_empty()))
    }

    fn port_of_new(&self, subject: &Subject) -> Option<u32> {
        let declared = || Some(self.declaration_of(subject)?.port()?.get());
        subject.wanted.port.map(|port| port.get()).or_else(declared)
    }

    fn check_port_is_free(&mut self, subject: &Subject) {
        let Some(port) = self.port_of_new(subject) else { return };
        let existing = self.facts.applications(&subject.site).known().into_iter().flatten();
        let mut holders = existing.filter(|(_, other)| other.port == Some(port)).map(|(domain, _)| domain.clone());
        let earlier = self.plan.changes.iter().find(|change| {
            *change.resource.site() == subject.site
                && matches!(&change.write, Write::Create(other) if other.port == Some(port))
        });
        if let Some(holder) = holders.next().or(earlier.map(|change| change.resource.name())) {
            self.block(
                &subject.resource,
                format_args!("port {port} belongs to {holder}: choose another, or leave `port` out"),
            );
        }
    }
}
