//! Suspensions and pins.

use chrono::{DateTime, Utc};

use super::{Refusal, action};
use crate::adapters::git::GitError;
use crate::adapters::tasks::blocking;
use crate::daemon::Daemon;
use crate::model::diagnostic::likely_meant;
use crate::model::names::{CommitId, ConfigName, ResourceId};
use crate::policy::gates::{Attribution, Controls, Pin, Suspension};
use crate::policy::target::Action;
use crate::reconcile::{ManifestSource, TargetCell};

impl Daemon {
    pub async fn suspend(
        &self,
        name: &ConfigName,
        application: Option<String>,
        until: Option<DateTime<Utc>>,
        attribution: Attribution,
    ) -> Result<(), Refusal> {
        let cell = self.cell(name)?;
        let resource = application.as_deref().map(|application| described(&cell, application)).transpose()?;
        let action = Action { until, ..action("suspend", application, &attribution) };
        let suspension = Suspension { attribution, until };
        let suspend = |controls: &mut Controls| match resource {
            Some(resource) => drop(controls.suspended_applications.insert(resource, suspension)),
            None => controls.suspension = Some(suspension),
        };
        self.control(&cell, action, suspend).await
    }

    /// Says whether it was suspended.
    pub async fn resume(
        &self,
        name: &ConfigName,
        application: Option<String>,
        attribution: Attribution,
    ) -> Result<bool, Refusal> {
        let (cell, resource) = (self.cell(name)?, application.as_deref().map(named).transpose()?);
        let lift = |controls: &mut Controls| match &resource {
            Some(resource) => controls.suspended_applications.remove(resource),
            None => controls.suspension.take(),
        };
        let was_suspended = lift(&mut cell.controls()).is_some();
        if was_suspended {
            self.control(&cell, action("resume", application, &attribution), |controls| drop(lift(controls))).await?;
        }
        Ok(was_suspended)
    }

    /// Only a commit that the target's reference has been through: any other never passed its review.
    pub async fn pin(&self, name: &ConfigName, prefix: &str, attribution: Attribution) -> Result<(), Refusal> {
        let (cell, refuse) = (self.cell(name)?, |reason: String| Refusal::new("unknown_commit", reason));
        let (target, state, prefix) = (cell.target(), cell.state(), prefix.to_owned());
        let ManifestSource::Git(mirror) = target.source.clone() else {
            return Err(refuse("a directory has no commits to pin".into()));
        };
        let reference = &target.identity.reference;
        let accepted = state
            .anchors
            .get(reference)
            .or(state.fetched.as_ref().map(|head| &head.id).filter(|_| !target.config.applies()))
            .cloned();
        let found = blocking(move || {
            let commit = mirror.find(&prefix)?;
            let leads_to = |later: Option<&CommitId>| {
                later.is_some_and(|later| mirror.descends_from(later, &commit.id) == Ok(true))
            };
            let is_known = leads_to(accepted.as_ref());
            let goes_back =
                leads_to(state.applied.as_ref().map(|applied| &applied.id)) || leads_to(state.promoted.as_ref());
            Ok::<_, GitError>((commit, is_known, goes_back))
        });
        let (commit, is_known, goes_back) = found.await.map_err(|error| refuse(error.to_string()))?;
        if !is_known {
            return Err(refuse(format!("{} is not in the accepted history of {reference}", commit.id.short())));
        }
        let action = action("pin", Some(commit.id.to_string()), &attribution);
        self.control(&cell, action, |controls| controls.pin = Some(Pin { attribution, commit, goes_back })).await
    }

    /// Says whether it was pinned.
    pub async fn unpin(&self, name: &ConfigName, attribution: Attribution) -> Result<bool, Refusal> {
        let cell = self.cell(name)?;
        let was_pinned = cell.controls().pin.is_some();
        if was_pinned {
            self.control(&cell, action("unpin", None, &attribution), |controls| controls.pin = None).await?;
        }
        Ok(was_pinned)
    }
}

fn named(application: &str) -> Result<ResourceId, Refusal> {
    ResourceId::application(application).map_err(|reason| Refusal::new("unknown_application", reason))
}

/// Any name will do until a manifest has been read.
pub(super) fn described(cell: &TargetCell, application: &str) -> Result<ResourceId, Refusal> {
    let (resource, described) = (named(application)?, cell.description().resources);
    if described.is_empty() || described.contains(&resource) || cell.state().has_dropped(&resource) {
        return Ok(resource);
    }
    let names: Vec<_> = described.iter().filter(|other| other.is_application()).map(ToString::to_string).collect();
    let advice =
        likely_meant(application, names.iter().map(String::as_str)).map(|meant| format!("; did you mean `{meant}`?"));
    let message =
        format!("the manifest of {} has no application {application:?}{}", cell.name, advice.unwrap_or_default());
    Err(Refusal::new("unknown_application", message))
}
