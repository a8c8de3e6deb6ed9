//! Making our own writes live: once, at the end, and never by starting what was stopped.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::facts::{Application, AttemptOutcome, Freeze};
use super::planner::Planner;
use super::resources::application::Subject;
use super::{ActivationKind, Change, NoteKind, Operation, Rollout, StepId, Write};
use crate::model::names::ResourceId;

/// The second allows for someone's edit just after the first.
const MOST_RESTARTS: u8 = 2;

pub type PendingActivations = BTreeMap<ResourceId, PendingActivation>;

/// What we wrote and have not yet made live. It is recorded before the write.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PendingActivation {
    pub settings: bool,
    pub branch: bool,
    /// While going back: the commit of its own code that is to run, in place of the head of a branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// A cron job that was off. Writing it switches it on, and the next call switches it off again.
    pub switch_off: bool,
    /// Set before the restart or deployment is asked for: the number of the application's last deployment then.
    pub asked_after: Option<u64>,
    /// How many restarts the server has made for it.
    pub restarts: u8,
}

impl PendingActivation {
    /// With what the change adds, if it adds anything.
    pub fn after(awaited: Option<&Self>, change: &Change) -> Option<Self> {
        let earlier = awaited.cloned().unwrap_or_default();
        match &change.write {
            Write::Branch(_) => Some(Self { branch: true, ..earlier.unasked() }),
            // If it succeeds, no restart is needed any more.
            Write::Revision(Rollout::Deploy(deployment)) => {
                Some(Self { asked_after: Some(deployment.follows), ..earlier })
            }
            Write::Cron(job) if !job.enabled || earlier.switch_off => {
                Some(Self { switch_off: !job.enabled, ..earlier })
            }
            write if write.kind().spec().needs_restart => Some(Self { settings: true, ..earlier.unasked() }),
            _ => None,
        }
    }

    /// Just before the activation is asked for.
    pub fn asked(self, activation: &Activation) -> Self {
        // A person's restart must not put out of sight a deployment that has failed.
        let earlier = self.asked_after.filter(|_| activation.is_requested && activation.way == Way::Restart);
        Self { asked_after: earlier.or(Some(activation.last_deployment)), ..self }
    }

    /// As before any restart or deployment was asked for.
    pub fn unasked(self) -> Self {
        Self { asked_after: None, restarts: 0, ..self }
    }

    /// How the deployment ended that followed our asking, if there was one.
    fn deployment_since(&self, found: &Application) -> Option<AttemptOutcome> {
        found
            .last_deployment
            .filter(|last| self.asked_after.is_some_and(|before| last.id > before))
            .map(|last| last.outcome)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Activation {
    pub resource: ResourceId,
    pub way: Way,
    pub last_deployment: u64,
    /// It was made, and this is what came of it. Making it again is a person's decision.
    pub failure: Option<&'static str>,
    pub freeze: Option<Freeze>,
    /// A person has asked for it, and no write of ours.
    pub is_requested: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Way {
    Restart,
    /// Of the commit that is live, so that no other code ships.
    Rebuild(String),
    Deploy,
    /// To the commit that was live before.
    Rollback(String),
}

impl Activation {
    pub fn step(&self) -> StepId {
        let kind = match self.way {
            Way::Restart => ActivationKind::Restart,
            Way::Rebuild(_) => ActivationKind::Rebuild,
            Way::Deploy => ActivationKind::Deploy,
            Way::Rollback(_) => ActivationKind::Rollback,
        };
        StepId { operation: Operation::Activate(kind), resource: self.resource.clone(), entry: None }
    }
}

enum Due {
    Now(Way),
    Failed(Way, &'static str),
    Later,
    Nothing,
}

impl Planner<'_> {
    pub fn activations(&mut self) {
        let manifest = &self.desired.manifest;
        for wanted in manifest.applications.iter() {
            let (site, resource) = (wanted.site(), wanted.resource());
            let Some(awaited) = self.options.pending.get(&resource) else { continue };
            // What is still to be written would need another restart.
            let unwritten = self.plan.changes.iter().any(|change| {
                // A removal, or a deployment that is paused, may wait for a person for days.
                let is_certain = !change.unverified && !change.prunes() && change.freeze.is_none();
                change.resource == resource && is_certain && PendingActivation::after(None, change).is_some()
            });
            if unwritten || !self.reach(&site) {
                continue;
            }
            let Some(jobs) = self.facts.active_jobs(&site).known() else { continue };
            let Some(applications) = self.facts.applications(&site).known() else { continue };
            if jobs.iter().any(|job| job.domain.as_deref() == Some(&wanted.domain)) {
                continue;
            }
            let subject = Subject { wanted, found: applications.get(&*wanted.domain), site, resource };
            let (way, failure) = match subject.found.map_or(Due::Nothing, |found| self.due(&subject, found, awaited)) {
                Due::Now(way) => (way, None),
                Due::Failed(way, failure) => (way, Some(failure)),
                Due::Later => continue,
                Due::Nothing => {
                    self.plan.activated.push(subject.resource);
                    continue;
                }
            };
            let last_deployment = subject.found.and_then(|found| found.last_deployment).map_or(0, |last| last.id);
            let freeze = self.freeze_on(&subject.resource);
            self.plan.activations.push(Activation {
                resource: subject.resource,
                way,
                last_deployment,
                failure,
                freeze,
                is_requested: false,
            });
        }
        // A deployment takes long and may fail, and must not keep a rotated secret from going live.
        self.plan.activations.sort_by_key(|activation| activation.way != Way::Restart);
    }

    pub fn may_rebuild(&self) -> bool {
        self.options.restart || self.options.deploy
    }

    fn due(&mut self, subject: &Subject, found: &Application, awaited: &PendingActivation) -> Due {
        let deployed = awaited.deployment_since(found);
        if deployed == Some(AttemptOutcome::Succeeded) {
            return Due::Nothing;
        }
        let deploy = |way| match deployed {
            Some(_) => Due::Failed(way, "its deployment failed, and the former release is still served"),
            None => Due::Now(way),
        };
        // Nothing else chooses its code then.
        let is_pinned = subject.wanted.revision.is_some();
        if let Some(commit) = awaited.release.as_ref().filter(|_| !is_pinned) {
            let Some(release) = self.release(subject) else { return Due::Later };
            if release.commit.as_ref() != Some(commit) {
                return if found.is_stopped() { Due::Later } else { deploy(Way::Rollback(commit.clone())) };
            }
        }
        // After a revert, nothing that is in force asks for that branch.
        let follows_branch = subject.wanted.branch.is_some() && !is_pinned;
        if awaited.branch && awaited.release.is_none() && self.options.deploy && follows_branch {
            let Some(release) = self.release(subject) else { return Due::Later };
            if found.branch.is_some() && release.branch != found.branch {
                return if found.is_stopped() { Due::Later } else { deploy(Way::Deploy) };
            }
        }
        if !awaited.settings {
            return Due::Nothing;
        }
        // Only a restart makes the server say that the settings are live, and a crash loop passes through "stopped".
        if found.is_stopped() {
            return Due::Later;
        }
        let Some(pending) = self.need(&subject.resource, |facts| facts.pending(&subject.site, &subject.wanted.domain))
        else {
            return Due::Later;
        };
        // "Nothing pending" counts only after our own restart: the server misses one made behind its back, and a
        // failed deployment clears the list too.
        if awaited.asked_after.is_some()
            && deployed.is_none()
            && pending.restart.is_empty()
            && pending.rebuild.is_empty()
        {
            return if found.is_down() && self.options.awaits_answers {
                Due::Failed(Way::Restart, "it has been down since it was restarted")
            } else {
                Due::Nothing
            };
        }
        if awaited.restarts >= MOST_RESTARTS {
            return Due::Failed(Way::Restart, "what was written is still not live after two restarts");
        }
        let needs_rebuild = found.is_static() || !pending.rebuild.is_empty();
        if !needs_rebuild || !self.may_rebuild() {
            return if self.options.restart && !needs_rebuild { Due::Now(Way::Restart) } else { Due::Nothing };
        }
        match self.release(subject).map(|release| &release.commit) {
            Some(Some(commit)) => deploy(Way::Rebuild(commit.clone())),
            Some(None) => {
                self.note(
                    NoteKind::NotLive,
                    &subject.resource,
                    "its live commit is not known, and a rebuild could ship other code: deploy it in Noust",
                );
                Due::Nothing
            }
            None => Due::Later,
        }
    }
}
