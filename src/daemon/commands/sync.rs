//! `sync`: look now, try again, and wait for a commit to be live.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::{Refusal, action};
use crate::adapters::git::Mirror;
use crate::adapters::store::StoreError;
use crate::daemon::{Daemon, Worker};
use crate::model::names::{Commit, CommitId, ConfigName};
use crate::policy::gates::{ApplyMode, Attribution};
use crate::policy::target::{State, Trigger};
use crate::reconcile::{ManifestSource, blocking};

/// How often a commit that a pipeline waits for is looked for again.
const REFETCH: Duration = Duration::from_secs(3);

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
    /// Fetches, reads all of the server again, and tries again what had failed. Says whether the commit is live.
    pub async fn sync(
        self: &Arc<Self>,
        name: &ConfigName,
        request: &SyncRequest,
        signature: Attribution,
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
        let client = &worker.target().client;
        self.services.store.set_refused(&client.endpoint, false)?;
        client.set_token_refused(false);
        self.workers()
            .iter()
            .filter(|other| Arc::ptr_eq(&other.target().client, client))
            .for_each(|other| other.wake(Trigger::Command, []));
        Ok(())
    }

    /// Ends early where waiting cannot help.
    async fn await_commit(&self, name: &ConfigName, worker: &Worker, wanted: Option<&str>) -> Result<bool, Refusal> {
        let mut changes = self.services.registry.subscribe();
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
                State::Unknown => worker.target().client.is_token_refused(),
                State::Waiting => {
                    status.controls.pin.as_ref().is_some_and(|pin| Some(&pin.commit) == record.applied.as_ref())
                }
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
}

/// Whether `commit` is the one that `prefix` names, or comes after it.
async fn includes(worker: &Worker, commit: Option<&Commit>, prefix: &str) -> bool {
    let Some(id) = commit.map(|commit| commit.id.clone()) else { return false };
    let (source, prefix) = (worker.target().source.clone(), prefix.to_lowercase());
    let descends = |mirror: &Mirror, id: &CommitId, prefix: &str| {
        mirror.find(prefix).and_then(|wanted| mirror.descends_from(id, &wanted.id))
    };
    id.to_string().starts_with(&prefix)
        || blocking(
            move || matches!(&source, ManifestSource::Git(mirror) if descends(mirror, &id, &prefix) == Ok(true)),
        )
        .await
}
