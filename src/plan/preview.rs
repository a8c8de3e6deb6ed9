//! The plan of a pull request. Its variables, files and commands are compared with its base alone: compared with the
//! server, each would tell its author whether a guess was right.

use std::collections::BTreeMap;

use super::{Change, ChangeView, Difference, Kind, NoteKind, Plan, PlanView, Value};
use crate::documents::compose::Composed;
use crate::documents::declaration::Declaration;
use crate::documents::manifest::{Application, Input, same_command};
use crate::model::names::ResourceId;
use crate::model::secret::Secret;

/// A manifest as one tree has it.
pub struct Version {
    pub composed: Composed,
    /// A hash of each file of the repository that a reference names. None is decrypted.
    pub referenced: BTreeMap<String, Option<[u8; 32]>>,
}

impl Version {
    fn content<'a>(&'a self, input: &'a Input) -> (&'a Input, Option<&'a Option<[u8; 32]>>) {
        (input, input.file().and_then(|path| self.referenced.get(path)))
    }

    fn application(&self, like: &Application) -> Option<&Application> {
        self.composed
            .manifest
            .applications
            .iter()
            .map(|found| &found.value)
            .find(|found| found.resource() == like.resource())
    }

    fn declaration(&self, like: &Application) -> Option<&Declaration> {
        self.composed.declarations.get(&*self.application(like)?.declaration.as_ref()?.value)
    }
}

/// The part that may be compared with the server, by a planner that leaves commands alone.
pub fn without_hidden(mut composed: Composed) -> Composed {
    for declaration in composed.declarations.values_mut() {
        let Declaration { app, source, compose, build, hooks, env, .. } = declaration;
        (*source, *compose, *build, *hooks, *env) = Default::default();
        app.iter_mut().for_each(|settings| settings.keep_releases = None);
    }
    for application in composed.manifest.applications.0.iter_mut().map(|application| &mut application.value) {
        (application.env, application.files) = Default::default();
    }
    composed
}

/// `plan` is that of `merged` without what is hidden. The view has no digest, since it is never to be applied.
pub fn view(mut plan: Plan, base: Option<&Version>, merged: &Version) -> PlanView {
    plan.notes.retain(|note| note.kind != NoteKind::Unmanaged);
    let mut hidden = Hidden::default();
    for application in merged.composed.manifest.applications.iter() {
        hidden.application(application, merged, base);
        if let Some(declaration) = merged.declaration(application) {
            hidden.declaration(
                &application.resource(),
                declaration,
                base.and_then(|base| base.declaration(application)),
            );
        }
    }
    for job in merged.composed.manifest.cron.iter() {
        let before =
            base.and_then(|base| base.composed.manifest.cron.iter().find(|old| old.resource() == job.resource()));
        hidden.command(
            Kind::CronSet,
            &job.resource(),
            "command".into(),
            before.map(|old| &old.command.0),
            &job.command.0,
        );
    }
    let mut actions: Vec<_> = plan.changes.iter().map(Change::view).collect();
    for (kind, resource, differences) in hidden.0 {
        let view = ChangeView::outline(kind, &resource, &differences);
        match actions
            .iter_mut()
            .find(|known| known.kind == kind && !known.removes && known.qualified_target() == view.qualified_target())
        {
            Some(known) => known.add_fields(view.fields),
            None => actions.push(view),
        }
    }
    actions.sort_by_key(|action| (!action.removes).then_some(action.kind));
    plan.view_of(actions, String::new())
}

#[derive(Default)]
struct Hidden(Vec<(Kind, ResourceId, Vec<Difference>)>);

impl Hidden {
    fn application(&mut self, now: &Application, merged: &Version, base: Option<&Version>) {
        let (resource, before) = (&now.resource(), base.and_then(|base| Some((base, base.application(now)?))));
        for (name, input) in now.env.iter() {
            let old = before.and_then(|(base, before)| Some(base.content(before.env.get(name)?)));
            self.compare(Kind::AppEnv, resource, format!("env.{name}"), old, Some(merged.content(input)));
        }
        for file in now.files.iter() {
            let old = before.and_then(|(base, before)| {
                let old = before.files.iter().find(|old| old.name == file.name)?;
                Some((base.content(&old.content), &old.variable))
            });
            let new = (merged.content(&file.content), &file.variable);
            self.compare(Kind::AppFile, resource, format!("files.{}", file.name), old, Some(new));
        }
    }

    fn command(&mut self, kind: Kind, resource: &ResourceId, field: String, old: Option<&Secret>, new: &Secret) {
        if !old.is_some_and(|old| same_command(old, new)) {
            self.compare(kind, resource, field, old, Some(new));
        }
    }

    fn declaration(&mut self, resource: &ResourceId, now: &Declaration, before: Option<&Declaration>) {
        macro_rules! sections {
            ($($kind:ident $field:literal: |$declaration:ident| $part:expr,)+) => {
                $(let [old, new] = [before, Some(now)].map(|found| found.and_then(|$declaration| $part));
                self.compare(Kind::$kind, resource, $field.into(), old, new);)+
            };
        }
        sections! {
            DeclarationKeepReleases "keep_releases": |file| file.app.as_ref()?.keep_releases.as_ref(),
            DeclarationSource "source": |file| file.source.as_ref(),
            DeclarationCompose "compose": |file| file.compose.as_ref(),
            DeclarationBuild "build": |file| file.build.as_ref(),
            DeclarationHooks "hooks": |file| file.hooks.as_ref(),
        }
        for task in now.tasks() {
            let old =
                before.and_then(|before| before.tasks().find(|old| old.name == task.name)).map(|old| &old.command.0);
            self.command(
                Kind::DeclarationTasks,
                resource,
                format!("tasks.{}.command", task.name),
                old,
                &task.command.0,
            );
        }
        for (name, value) in now.env.iter() {
            let old = before.and_then(|before| before.env.get(name));
            self.compare(Kind::DeclarationEnv, resource, format!("env.{name}"), old, Some(value));
        }
    }

    /// What is no longer written is left as it is, so that is no change.
    fn compare<T: PartialEq>(
        &mut self,
        kind: Kind,
        resource: &ResourceId,
        field: String,
        old: Option<T>,
        new: Option<T>,
    ) {
        if new.is_none() || old == new {
            return;
        }
        let old = old.map_or(Value::Unset, |_| Value::Hidden(None));
        let difference = Difference { field: field.into(), old, new: Value::Hidden(None), drifted: false };
        match self.0.last_mut().filter(|(last, of, _)| (*last, of) == (kind, resource)) {
            Some((.., differences)) => differences.push(difference),
            None => self.0.push((kind, resource.clone(), vec![difference])),
        }
    }
}
