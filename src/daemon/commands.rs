//! What people can tell a running daemon.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Daemon, Worker};
use crate::diagnostic::suggest;
use crate::gate::{ApplyMode, Approval, Controls, Pin, Signature, Suspension};
use crate::git::{GitError, Mirror};
use crate::lock::Lock;
use crate::names::{Commit, CommitId, ConfigName};
use crate::plan::Stale;
use crate::reconcile::{ManifestSource, Wake, blocking};
use crate::status::{Action, Entry, Event, Outcome, State, Status, Trigger};
use crate::store::StoreError;

/// How often a commit that a pipeline waits for is looked for again.
const REFETCH: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: String,
    pub message: String,
}

impl Refusal {
    pub fn new(code: &str, message: impl ToString) -> Self {
        Self { code: code.into(), message: message.to_string() }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::new("store", error)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncRequest {
    /// For how long to wait until the commit is live.
    pub wait: Option<Duration>,
    /// The commit to wait for; by default the newest.
    pub commit: Option<String>,
    /// A head that rewrote history.
    pub accept: Option<String>,
    pub retry_token: bool,
}

impl Daemon {
    /// Without a name, all of them.
    pub fn targets(&self, name: Option<&str>) -> Result<Vec<ConfigName>, Refusal> {
        let all: Vec<_> = self.workers.held().keys().cloned().collect();
        let Some(name) = name else { return Ok(all) };
        let unknown = || {
            Refusal::new(
                "unknown_target",
                format!("there is no target {name:?}; {}", suggest(name, all.iter().map(|name| &**name))),
            )
        };
        all.iter().find(|known| ***known == *name).map(|found| vec![found.clone()]).ok_or_else(unknown)
    }

    /// Without a name, the only one.
    pub fn target(&self, name: Option<&str>) -> Result<ConfigName, Refusal> {
        <[_; 1]>::try_from(self.targets(name)?).map(|[only]| only).map_err(|all| {
            Refusal::new(
                "unknown_target",
                format!("name one of the targets: {}", all.iter().map(|name| &**name).collect::<Vec<_>>().join(", ")),
            )
        })
    }

    /// Fetches, reads all of the server again, and tries again what had failed. Says whether the commit is live.
    pub async fn sync(
        self: &Arc<Self>,
        name: &ConfigName,
        request: &SyncRequest,
        signature: Signature,
    ) -> Result<bool, Refusal> {
        let worker = self.worker(name)?;
        if let Some(prefix) = &request.accept {
            let head = self
                .status(name)?
                .record
                .fetched
                .clone()
                .filter(|head| prefix.len() >= 7 && head.id.to_string().starts_with(&prefix.to_lowercase()));
            let head = head.ok_or_else(|| {
                Refusal::new("unknown_commit", "that is not the head that is held: `status` shows it")
            })?;
            self.control(name, action("accept", Some(head.id.to_string()), &signature), |controls| {
                controls.accepted = Some(head.id)
            })?;
        }
        if request.retry_token {
            self.retry_token(&worker)?;
        }
        // A full disk must not keep a person from asking.
        self.remember(name, action("sync", None, &signature))
            .unwrap_or_else(|error| tracing::warn!(%error, "could not record a command"));
        let pass = tokio::spawn({
            let (daemon, worker) = (self.clone(), worker.clone());
            async move { daemon.fetch_then_pass(&worker, |wake| wake.afresh = Some(signature.at)).await }
        });
        let Some(wait) = request.wait else { return Ok(false) };
        let live = async {
            pass.await.ok();
            self.await_commit(name, &worker, request.commit.as_deref()).await
        };
        tokio::time::timeout(wait, live).await.unwrap_or(Ok(false))
    }

    /// For `run --once`, which has no one to tell it later.
    pub fn retry_everything(&self) -> Result<(), StoreError> {
        self.workers().iter().try_for_each(|worker| {
            worker.inbox.post(|wake| wake.afresh = Some(Utc::now()));
            self.retry_token(worker)
        })
    }

    fn retry_token(&self, worker: &Worker) -> Result<(), StoreError> {
        let client = &worker.setup().client;
        self.services.store.set_refused(&client.endpoint, false)?;
        client.set_token_refused(false);
        self.workers()
            .iter()
            .filter(|other| Arc::ptr_eq(&other.setup().client, client))
            .for_each(|other| other.wake(Trigger::Command, []));
        Ok(())
    }

    /// Ends early where waiting cannot help.
    async fn await_commit(&self, name: &ConfigName, worker: &Worker, wanted: Option<&str>) -> Result<bool, Refusal> {
        let mut changes = self.services.board.subscribe();
        let head = self.status(name)?.record.fetched.as_ref().map(|head| head.id.to_string());
        loop {
            let status = self.status(name)?;
            let (record, state) = (&status.record, status.state().0);
            let wanted = wanted
                .map(str::to_owned)
                .or(head.clone())
                .or(record.fetched.as_ref().map(|head| head.id.to_string()))
                .unwrap_or_default();
            let is_fetched = includes(worker, record.fetched.as_ref(), &wanted).await;
            // A token that cannot compare a secret cannot have written it either.
            let is_unwritten = state == State::Unverified && status.identity.apply != ApplyMode::Never;
            let is_sure = !is_unwritten && !matches!(state, State::Applying | State::Unknown | State::Failed);
            if is_sure
                && includes(worker, record.applied.as_ref(), &wanted).await
                && (record.differs() == Some(false) || !status.identity.heal)
            {
                return Ok(true);
            }
            let will_retry = record.failures.values().any(|failure| failure.retry_at.is_some());
            let is_stuck = match state {
                State::Failed => !will_retry,
                State::Blocked => true,
                State::Unverified => is_unwritten,
                State::Pending | State::Drifted => status.identity.apply == ApplyMode::Never,
                State::Unknown => worker.setup().client.is_token_refused(),
                _ => false,
            };
            if is_fetched && is_stuck {
                return Ok(false);
            }
            if !is_fetched {
                tokio::time::sleep(REFETCH).await;
                self.fetch(worker).await;
            } else if changes.changed().await.is_err() {
                return Ok(false);
            }
        }
    }

    /// Applies exactly the plan with this digest, once all that it was made from has been read again.
    pub async fn approve(
        self: &Arc<Self>,
        name: &ConfigName,
        digest: &str,
        signature: Signature,
    ) -> Result<Vec<Outcome>, Refusal> {
        let (worker, status) = (self.worker(name)?, self.status(name)?);
        let changed = || {
            Refusal::new(
                "plan_changed",
                format!(
                    "that is not the plan that waits for approval, so nothing was applied: `noust-agent status {name}` shows how it stands"
                ),
            )
        };
        if status.applying.is_some() || worker.approving.load(Ordering::Relaxed) {
            return Err(Refusal::new(
                "apply_running",
                format!("{name} is being applied: wait for that to end, then read the plan again"),
            ));
        }
        if status.record.awaiting.as_ref().is_none_or(|awaiting| awaiting.digest != digest) {
            return Err(changed());
        }
        worker.approving.store(true, Ordering::Relaxed);
        let (daemon, name, approval) = (self.clone(), name.clone(), Approval { signature, digest: digest.into() });
        // Its own task, so that it is seen through even if the person's terminal goes away.
        let pass = tokio::spawn(async move {
            let recorded =
                daemon.remember(&name, action("approve", Some(approval.digest.clone()), &approval.signature));
            let report = match recorded {
                Ok(()) => Ok(daemon.fetch_then_pass(&worker, |wake| wake.approval = Some(approval)).await),
                Err(error) => Err(error),
            };
            worker.approving.store(false, Ordering::Relaxed);
            report
        });
        let report = pass.await.map_err(|error| Refusal::new("stopped", error))??;
        report.filter(|report| report.approval_matched).map(|report| report.outcomes).ok_or_else(changed)
    }

    pub fn suspend(
        &self,
        name: &ConfigName,
        application: Option<String>,
        until: Option<DateTime<Utc>>,
        signature: Signature,
    ) -> Result<(), Refusal> {
        let claims = &self.status(name)?.record.claims;
        if let Some(application) =
            application.as_ref().filter(|application| !claims.is_empty() && !claims.contains(*application))
        {
            let advice = crate::diagnostic::likely_meant(application, claims.iter().map(String::as_str))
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

    pub fn resume(&self, name: &ConfigName, application: Option<String>, signature: Signature) -> Result<(), Refusal> {
        self.control(name, action("resume", application.clone(), &signature), |controls| match application {
            Some(application) => drop(controls.suspended_applications.remove(&application)),
            None => controls.suspension = None,
        })
    }

    /// Only a commit that the target's reference has been through: any other never passed its review.
    pub async fn pin(&self, name: &ConfigName, prefix: &str, signature: Signature) -> Result<(), Refusal> {
        let refuse = |reason: String| Refusal::new("unknown_commit", reason);
        let (setup, record) = (self.worker(name)?.setup(), self.status(name)?.record.clone());
        let ManifestSource::Git(mirror) = setup.source.clone() else {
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
                setup.identity.reference
            )));
        }
        self.control(name, action("pin", Some(commit.id.to_string()), &signature), |controls| {
            controls.pin = Some(Pin { signature, commit, goes_back })
        })
    }

    pub fn unpin(&self, name: &ConfigName, signature: Signature) -> Result<(), Refusal> {
        self.control(name, action("unpin", None, &signature), |controls| controls.pin = None)
    }

    fn control(&self, name: &ConfigName, action: Action, edit: impl FnOnce(&mut Controls)) -> Result<(), Refusal> {
        self.services.edit_controls(name, edit);
        self.worker(name)?.wake(Trigger::Command, [Stale::Activity]);
        self.services.save_controls(name).and_then(|()| self.remember(name, action)).map_err(|error| {
            Refusal::new("store", format!("it is in force, and would not survive a restart until it can be stored, which the agent keeps trying: {error}"))
        })
    }

    fn remember(&self, name: &ConfigName, action: Action) -> Result<(), StoreError> {
        tracing::info!(target = %name, command = action.command, subject = action.subject, by = action.by, reason = action.reason, "command");
        self.services.store.append(&Entry { target: name.clone(), at: Utc::now(), event: Event::Command(action) })
    }

    async fn fetch(&self, worker: &Worker) {
        let poller = self.pollers.held().get(&worker.setup().identity.repository).cloned();
        if let Some(poller) = poller {
            worker.stop.run_until_cancelled(poller.fetch_now(Trigger::Command)).await;
        }
    }

    async fn fetch_then_pass(
        &self,
        worker: &Worker,
        ask: impl FnOnce(&mut Wake),
    ) -> Option<crate::reconcile::PassReport> {
        self.fetch(worker).await;
        let pass = worker.inbox.ask(|wake| {
            wake.triggers.insert(Trigger::Command);
            wake.stale.extend(Stale::EVERYTHING);
            ask(wake);
        });
        worker.stop.run_until_cancelled(pass).await.flatten()
    }

    fn worker(&self, name: &ConfigName) -> Result<Arc<Worker>, Refusal> {
        self.workers.held().get(name).cloned().ok_or_else(|| removed(name))
    }

    pub fn status(&self, name: &ConfigName) -> Result<Status, Refusal> {
        self.services.board.get(name).ok_or_else(|| removed(name))
    }
}

/// Whether `commit` is the one that `prefix` names, or comes after it.
async fn includes(worker: &Worker, commit: Option<&Commit>, prefix: &str) -> bool {
    let Some(id) = commit.map(|commit| commit.id.clone()) else { return false };
    let (source, prefix) = (worker.setup().source.clone(), prefix.to_lowercase());
    let descends = |mirror: &Mirror, id: &CommitId, prefix: &str| {
        mirror.find(prefix).and_then(|wanted| mirror.descends_from(id, &wanted.id))
    };
    id.to_string().starts_with(&prefix)
        || blocking(
            move || matches!(&source, ManifestSource::Git(mirror) if descends(mirror, &id, &prefix) == Ok(true)),
        )
        .await
}

fn action(command: &str, subject: Option<String>, signature: &Signature) -> Action {
    Action { command: command.into(), subject, by: signature.by.clone(), reason: signature.reason.clone(), until: None }
}

fn removed(name: &ConfigName) -> Refusal {
    Refusal::new("unknown_target", format!("the target {name} was removed from the configuration"))
}
