//! Finding out that a commit does not exist, before anything is changed for it.
//!
//! The server tells only by building it. A deployment that is alone in its plan does that by itself.

use crate::model::names::{ResourceId, Revision};
use crate::plan::change::{Difference, Value};
use crate::plan::facts::Application;
use crate::plan::planner::{Comparison, Planner};
use crate::plan::resources::application::Subject;
use crate::plan::{Change, NoteKind, Rollout, Write};

impl Planner<'_> {
    /// After all other changes have been planned.
    pub fn trial_builds(&mut self) {
        let changes = || self.plan.changes.iter().filter(|change| !change.is_drift());
        if changes().count() == 1 {
            return;
        }
        let due = changes().filter(|change| change.freeze.is_none());
        let due = due.filter_map(|change| Some((change.resource.clone(), change.deployment()?.revision.clone())));
        for (application, revision) in Vec::from_iter(due) {
            self.trial_build(application, revision);
        }
    }

    fn trial_build(&mut self, resource: ResourceId, revision: Revision) {
        let Some(wanted) = self.desired.application(&resource) else { return };
        let found = self.facts.applications(resource.site()).known().and_then(|all| all.get(&*wanted.domain));
        let subject = Subject { wanted, found, site: wanted.site(), resource };
        let Some(found) = found.filter(|found| !found.is_stand_in) else { return };
        if self.is_known_to_exist(&subject, found, &revision) {
            return;
        }
        if !found.builds_releases || matches!(&*found.r#type, "container" | "docker-compose" | "monorepo") {
            let message = format_args!("only its deployment can tell whether {revision} exists, and that comes last");
            return self.note(NoteKind::Warning, &subject.resource, message);
        }
        let new = Value::shown(&revision);
        let differences = vec![Difference { field: "trial_build".into(), old: Value::Unset, new, drifted: false }];
        let comparison = Comparison { differences, ..subject.compare() };
        let write = Write::Revision(Rollout::TrialBuild(revision));
        let Some(trial) = self.change(comparison, write, Vec::new()).map(|trial| trial.step()) else { return };
        let needs_it = |change: &&mut Change| {
            change.application().as_ref() == Some(&subject.resource) && !change.is_drift() && !change.is_trial_build()
        };
        self.plan.changes.iter_mut().filter(needs_it).for_each(|change| change.after.push(trial.clone()));
    }

    fn is_known_to_exist(&mut self, subject: &Subject, found: &Application, commit: &Revision) -> bool {
        let Subject { wanted, site, resource, .. } = subject;
        let Some(code) = self.code(subject, found).filter(|code| code.image.is_none()) else { return false };
        if code.has_built(commit) {
            return true;
        }
        let Some(source) = found.source.as_ref().filter(|source| self.may_inspect(site, source.expose())) else {
            return false;
        };
        let branch = wanted.branch.as_deref().map(str::to_owned).or_else(|| found.branch.clone());
        let head = self.consult(resource, |facts| facts.head(site, &Some(wanted.domain.clone()), source, &branch));
        head.and_then(Option::as_ref).is_some_and(|head| head.is_same_commit(commit))
    }
}
