//! An application's code, where the manifest names its `revision`.

mod automation;
mod first;
mod trial_build;

pub use automation::AUTOMATIC_DEPLOYS;

use super::application::Subject;
use crate::model::names::{ResourceId, Revision};
use crate::plan::change::Value;
use crate::plan::facts::{Application, AttemptOutcome, Code, Freeze};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::{Deployment, Kind, REVISION, Rollout, StepId, Write};
use automation::Pause;

impl<'a> Planner<'a> {
    /// After the application's other changes have been planned.
    pub fn revision(&mut self, subject: &Subject, found: &Application) {
        let is_stand_in = self.runs_stand_in(subject, found);
        // A stand-in is nobody else's to replace.
        let is_ours = is_stand_in || !self.is_ignored(&subject.resource, REVISION);
        let Some(wanted) = subject.wanted.revision.as_ref().filter(|_| is_ours) else {
            if is_stand_in {
                self.block(&subject.resource, "runs only a stand-in: give it a `revision`, or deploy it in Noust");
            }
            return self.resume_automatic_deploys(subject);
        };
        let Some(code) = self.code(subject, found) else { return };
        if let Some(reason) = obstacle(wanted, found, code) {
            return self.block(&subject.resource, reason);
        }
        let Some(pause) = self.pause_automatic_deploys(subject, found) else { return };
        let mut comparison = Comparison::of(&subject.resource, is_stand_in);
        let old = Value::of(code.live.first());
        if !self.manage(&mut comparison, REVISION, old, Value::shown(&wanted.value), code.runs(wanted)) {
            return;
        }
        // Going back is never begun for what was stopped, and a crash loop passes through "stopped".
        let goes_back = self.options.quarantine.kept.contains_key(&subject.resource);
        if found.is_stopped() && !goes_back && !self.is_planned(Kind::AppRevive, &subject.resource) {
            let remedy = format!("start it with `noust start {}`", subject.wanted.domain);
            return self.block(
                &subject.resource,
                format_args!("is stopped, and deploying {} would start it: {remedy}", wanted.value),
            );
        }
        let deployment = Deployment {
            revision: wanted.value.clone(),
            image: code.image.clone(),
            passes_pause: matches!(pause, Pause::Ours),
            // Nothing tells which settings a kept release was built with. A rollback has no time for a build.
            builds_anew: code.has_built(wanted) && !goes_back,
            follows: found.last_deployment.map_or(0, |last| last.id),
        };
        let hold = match pause {
            Pause::Theirs(reason) => Some(paused(subject, &reason)),
            _ if !self.options.ships_revisions && !is_stand_in => Some("the target has `deploy: false`".into()),
            Pause::None | Pause::Ours => None,
        };
        self.deploy(comparison, deployment, hold);
    }

    /// Says so if someone else has paused its deploys. `None` if that cannot be told.
    pub fn pause_of_others(&mut self, subject: &Subject) -> Option<Option<String>> {
        Some(if let Pause::Theirs(reason) = self.pause(subject)? { Some(paused(subject, &reason)) } else { None })
    }

    pub fn plans_deployment(&self, application: &ResourceId) -> bool {
        self.plan.changes.iter().any(|change| change.resource == *application && change.deployment().is_some())
    }

    fn code(&mut self, subject: &Subject, found: &Application) -> Option<&'a Code> {
        let last = found.last_deployment.map(|last| (last.id, last.outcome != AttemptOutcome::Unfinished));
        self.need(&subject.resource, |facts| facts.code(&subject.site, &subject.wanted.domain, &last))
    }

    /// New code may need any of the application's new settings. With `hold`, it waits as under a freeze.
    fn deploy(&mut self, comparison: Comparison, deployment: Deployment, hold: Option<String>) {
        let resource = comparison.resource;
        let own = self.plan.changes.iter().filter(|change| change.resource == *resource);
        let needed =
            own.filter(|change| !change.unverified && (!change.is_drift() || change.kind() == Kind::AppRevision));
        let after = needed.map(|change| change.step()).chain([StepId::of(Kind::AppCreate, resource.clone())]).collect();
        if let Some(change) = self.change(comparison, Write::Revision(Rollout::Deploy(deployment)), after) {
            change.freeze = hold.map(|reason| Freeze { domain: Some(resource.name()), reason, ends_at: None });
        }
    }
}

fn paused(subject: &Subject, reason: &str) -> String {
    format!("paused in Noust ({reason}), until `noust deploy resume {}`", subject.wanted.domain)
}

/// Why the server cannot deploy this to the application.
fn obstacle(wanted: &Revision, found: &Application, code: &Code) -> Option<String> {
    let source = found.source.as_ref().map_or("", |source| source.expose());
    if code.image.is_some() {
        None
    } else if code.live.is_empty() && !found.is_stand_in && !is_repository(source) {
        Some("is deployed neither from git nor from a registry, so it has no revisions: remove `revision`".into())
    } else {
        (!wanted.is_commit()).then(|| not_a_commit(wanted))
    }
}

fn not_a_commit(wanted: &Revision) -> String {
    format!("is built from git, and {wanted} is not the id of a commit: write 7 or more of its hexadecimal digits")
}

/// As opposed to a folder, an upload or an archive.
fn is_repository(source: &str) -> bool {
    const ARCHIVES: [&str; 6] = [".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"];
    let path = source.split(['#', '?']).next().unwrap_or_default();
    let is_local = path.is_empty() || path.starts_with(['/', '.', '~']) || path.starts_with("upload:");
    path.ends_with(".git") || !(is_local || ARCHIVES.iter().any(|ending| path.ends_with(ending)))
}
