//! Suspensions and pins.

use chrono::{DateTime, Utc};

use super::{Refusal, action};
use crate::adapters::git::GitError;
use crate::daemon::Daemon;
use crate::model::diagnostic::likely_meant;
use crate::model::names::{CommitId, ConfigName};
use crate::policy::gates::{Attribution, Controls, Pin, Suspension};
use crate::policy::target::Action;
use crate::reconcile::{ManifestSource, blocking};

impl Daemon {
    pub fn suspend(
        &self,
        name: &ConfigName,
        application: Option<String>,
        until: Option<DateTime<Utc>>,
        signature: Attribution,
    ) -> Result<(), Refusal> {
        let claims = &self.status(name)?.record.claims;
        if let Some(application) =
            application.as_ref().filter(|application| !claims.is_empty() && !claims.contains(*application))
        {
            let advice = likely_meant(application, claims.iter().map(String::as_str))
                .map(|meant| format!("; did you mean `{meant}`?"));
            return Err(Refusal::new(
                "unknown_application",
                format!("the manifest of {name} has no application {application:?}{}", advice.unwrap_or_default()),
            ));
        }
        self.control(name, Action { until, ..action("suspend", application.clone(), &signature) }, |controls| {
            match application {
                Some(application) => {
                    drop(controls.suspended_applications.insert(application, Suspension { signature, until }))
                }
                None => controls.suspension = Some(Suspension { signature, until }),
            }
        })
    }

    /// Says whether it was suspended.
    pub fn resume(
        &self,
        name: &ConfigName,
        application: Option<String>,
        signature: Attribution,
    ) -> Result<bool, Refusal> {
        let lift = |controls: &mut Controls| match &application {
            Some(application) => controls.suspended_applications.remove(application),
            None => controls.suspension.take(),
        };
        let was_suspended = lift(&mut self.status(name)?.controls).is_some();
        if was_suspended {
            self.control(name, action("resume", application.clone(), &signature), |controls| drop(lift(controls)))?;
        }
        Ok(was_suspended)
    }

    /// Only a commit that the target's reference has been through: any other never passed its review.
    pub async fn pin(&self, name: &ConfigName, prefix: &str, signature: Attribution) -> Result<(), Refusal> {
        let refuse = |reason: String| Refusal::new("unknown_commit", reason);
        let (target, record) = (self.worker(name)?.target(), self.status(name)?.record.clone());
        let ManifestSource::Git(mirror) = target.source.clone() else {
            return Err(refuse("a directory has no commits to pin".into()));
        };
        let prefix = prefix.to_owned();
        let found = blocking(move || {
            let commit = mirror.find(&prefix)?;
            let leads_to = |later: Option<&CommitId>| {
                later.is_some_and(|later| mirror.descends_from(later, &commit.id) == Ok(true))
            };
            let is_known = leads_to(record.anchor.as_ref().map(|anchor| &anchor.commit));
            let goes_back =
                leads_to(record.applied.as_ref().map(|applied| &applied.id)) || leads_to(record.promoted.as_ref());
            Ok::<_, GitError>((commit, is_known, goes_back))
        });
        let (commit, is_known, goes_back) = found.await.map_err(|error| refuse(error.to_string()))?;
        if !is_known {
            return Err(refuse(format!(
                "{} is not in the accepted history of {}",
                commit.id.short(),
                target.identity.reference
            )));
        }
        self.control(name, action("pin", Some(commit.id.to_string()), &signature), |controls| {
            controls.pin = Some(Pin { signature, commit, goes_back })
        })
    }

    /// Says whether it was pinned.
    pub fn unpin(&self, name: &ConfigName, signature: Attribution) -> Result<bool, Refusal> {
        let was_pinned = self.status(name)?.controls.pin.is_some();
        if was_pinned {
            self.control(name, action("unpin", None, &signature), |controls| controls.pin = None)?;
        }
        Ok(was_pinned)
    }
}
