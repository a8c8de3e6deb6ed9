//! The plan of a pull request. Its variables, files and commands are compared with its base alone: compared with the
//! server, each would tell its author whether a guess was right.

use super::{Change, ChangeView, Difference, Kind, NoteKind, Plan, PlanView, Value};
use crate::compose::Composed;
use crate::declaration::Declaration;
use crate::manifest::{Application, same_command};
use crate::names::Resource;

/// The part that may be compared with the server.
pub fn without_hidden(mut composed: Composed) -> Composed {
    composed.declarations.clear();
    for application in composed.manifest.applications.0.iter_mut().map(|application| &mut application.value) {
        (application.env, application.files, application.declaration) = Default::default();
    }
    composed
}

/// `plan` is that of `merged` without what is hidden. The view has no digest, since it is never to be applied.
pub fn view(mut plan: Plan, base: Option<&Composed>, merged: &Composed) -> PlanView {
    plan.notes.retain(|note| note.kind != NoteKind::Unmanaged);
    let mut hidden = Hidden::default();
    for application in merged.manifest.applications.iter() {
        let before = base
            .and_then(|base| base.manifest.applications.iter().find(|old| old.resource() == application.resource()));
        hidden.application(application, before.map(|before| &before.value));
        if let Some(declaration) = declaration_of(merged, application) {
            let before = base.zip(before).and_then(|(base, before)| declaration_of(base, before));
            hidden.declaration(&application.resource(), declaration, before);
        }
    }
    for job in merged.manifest.cron.iter() {
        let before = base.and_then(|base| base.manifest.cron.iter().find(|old| old.resource() == job.resource()));
        let before =
            before.map(|old| if same_command(&old.command.0, &job.command.0) { &job.command } else { &old.command });
        hidden.compare(Kind::CronSet, &job.resource(), "command".into(), before, Some(&job.command));
    }
    let mut actions: Vec<_> = plan.changes.iter().map(Change::view).collect();
    for (kind, resource, differences) in hidden.0 {
        let view = ChangeView::outline(kind, &resource, &differences);
        match actions.iter_mut().find(|known| known.kind == kind && known.qualified_target() == view.qualified_target())
        {
            Some(known) => known.add_fields(view.fields),
            None => actions.push(view),
        }
    }
    actions.sort_by_key(|action| action.kind);
    plan.view_of(actions, String::new())
}

fn declaration_of<'a>(composed: &'a Composed, application: &Application) -> Option<&'a Declaration> {
    composed.declarations.get(&*application.declaration.as_ref()?.value)
}

#[derive(Default)]
struct Hidden(Vec<(Kind, Resource, Vec<Difference>)>);

impl Hidden {
    fn application(&mut self, now: &Application, before: Option<&Application>) {
        let resource = &now.resource();
        for (name, input) in now.env.iter() {
            self.compare(
                Kind::AppEnv,
                resource,
                format!("env.{name}"),
                before.and_then(|before| before.env.get(name)),
                Some(input),
            );
        }
        for file in now.files.iter() {
            let old = before.and_then(|before| before.files.iter().find(|old| old.name == file.name));
            self.compare(Kind::AppFile, resource, format!("files.{}", file.name), old, Some(file));
        }
    }

    fn declaration(&mut self, resource: &Resource, now: &Declaration, before: Option<&Declaration>) {
        macro_rules! sections {
            ($($kind:ident $field:literal: |$declaration:ident| $part:expr,)+) => {
                $(let [old, new] = [before, Some(now)].map(|found| found.and_then(|$declaration| $part));
                self.compare(Kind::$kind, resource, $field.into(), old, new);)+
            };
        }
        sections! {
            DeclarationHealth "health": |file| file.health(),
            DeclarationLimits "limits": |file| file.limits(),
            DeclarationKeepReleases "keep_releases": |file| file.app.as_ref()?.keep_releases.as_ref(),
            DeclarationSource "source": |file| file.source.as_ref(),
            DeclarationCompose "compose": |file| file.compose.as_ref(),
            DeclarationBuild "build": |file| file.build.as_ref(),
            DeclarationHooks "hooks": |file| file.hooks.as_ref(),
            DeclarationDomains "domains": |file| file.domains.as_ref(),
            DeclarationTasks "tasks": |file| file.tasks.as_ref(),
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
        resource: &Resource,
        field: String,
        old: Option<T>,
        new: Option<T>,
    ) {
        if new.is_none() || old == new {
            return;
        }
        let old = old.map_or(Value::Unset, |_| Value::Hidden(None));
        let difference = Difference { field, old, new: Value::Hidden(None), drifted: false };
        match self.0.last_mut().filter(|(last, of, _)| (*last, of) == (kind, resource)) {
            Some((.., differences)) => differences.push(difference),
            None => self.0.push((kind, resource.clone(), vec![difference])),
        }
    }
}
