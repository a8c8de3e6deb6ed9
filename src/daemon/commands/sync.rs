//! `sync`: look now, try again, and wait for a commit to be live.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::{Refusal, action};
use crate::adapters::git::Mirror;
use crate::adapters::store::StoreError;
use crate::adapters::tasks::{self, blocking};
use crate::daemon::Daemon;
use crate::model::names::{Commit, CommitId, ConfigName};
use crate::policy::gates::{ApplyMode, Attribution, Reason};
use crate::policy::target::{Cause, Liveness, Trigger};
use crate::reconcile::{ManifestSource, TargetCell};

/// How often a commit that a pipeline waits for is looked for again.
const REFETCH: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncRequest {
    /// For how long to wait until the commit is live.
    pub wait: Option<Duration>,
    /// The commit to wait for, or whose soak to skip; by default the newest.
    pub commit: Option<String>,
    /// A head that rewrote history.
    pub accept: Option<String>,
    /// Writes the versions that are quarantined once more.
    pub retry: bool,
    pub retry_token: bool,
    /// Lets the commit past `after`.
    pub skip_soak: bool,
}

impl SyncRequest {
    /// Each of these is a decision about how things stood when it was made.
    pub(super) fn may_be_repeated(&self) -> bool {
        self.accept.is_none() && !self.retry && !self.retry_token && !self.skip_soak
    }
}

/// What came of waiting for a commit, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Arrival {
    Live,
    /// The target only reports, nothing is known to differ, and its token may not compare the secrets.
    Unverified,
    NotLive,
}

impl Daemon {
    /// Fetches, reads all of the server again, and tries again what had failed.
    pub async fn sync(
        &self,
        name: &ConfigName,
        request: &SyncRequest,
        attribution: Attribution,
    ) -> Result<Arrival, Refusal> {
        let cell = self.cell(name)?;
        if let Some(prefix) = &request.accept {
            let is_named = |head: &Commit| prefix.len() >= 7 && head.id.to_string().starts_with(&prefix.to_lowercase());
            let head = cell.state().fetched.clone().filter(is_named);
            let head = head.ok_or_else(|| {
                Refusal::new("unknown_commit", "that is not the head that is held: `status` shows it")
            })?;
            let action = action("accept", Some(head.id.to_string()), &attribution);
            self.control(&cell, action, |controls| controls.accepted = Some(head.id)).await?;
        }
        let mut wanted = request.commit.clone();
        if request.skip_soak {
            wanted = Some(self.skip_soak(&cell, wanted.as_deref(), attribution.clone()).await?.to_string());
        }
        if request.retry_token {
            self.retry_token(&cell).await?;
        }
        let flags = [(request.retry, "--retry"), (request.retry_token, "--retry-token")];
        let flags = flags.into_iter().filter(|(is_given, _)| *is_given).map(|(_, flag)| flag.to_owned());
        self.note_down(&cell, action("sync", flags.reduce(|first, next| format!("{first} {next}")), &attribution))
            .await;
        let pass = tasks::spawn("sync", {
            let (cell, lifts) = (cell.clone(), request.retry);
            async move { cell.fetch_then_pass(|wake| wake.retry(attribution.at, lifts)).await }
        });
        let Some(wait) = request.wait else { return Ok(Arrival::NotLive) };
        let arrival = async {
            pass.await.ok();
            cell.stop.run_until_cancelled(self.await_commit(&cell, wanted)).await
        };
        Ok(tokio::time::timeout(wait, arrival).await.ok().flatten().unwrap_or(Arrival::NotLive))
    }

    /// For `run --once`, which has no one to tell it later.
    pub async fn retry_everything(&self) -> Result<(), StoreError> {
        self.retry_rollouts_later();
        for cell in self.services.registry.cells() {
            cell.inbox.post(|wake| {
                wake.retry(Utc::now(), true);
                wake.add([Trigger::Command], []);
            });
            self.retry_token(&cell).await?;
        }
        Ok(())
    }

    async fn retry_token(&self, cell: &TargetCell) -> Result<(), StoreError> {
        let client = &cell.target().client;
        self.services.store.set_refused(&client.endpoint, false).await?;
        client.set_token_refused(false);
        let sharing =
            self.services.registry.cells().into_iter().filter(|other| Arc::ptr_eq(&other.target().client, client));
        sharing.for_each(|other| other.wake(Trigger::Command, []));
        Ok(())
    }

    /// A resource that moves between two manifests is in both until each target has read its commit.
    async fn has_lasting_conflict(&self, cell: &TargetCell) -> bool {
        let is_in_conflict = || {
            let status = cell.status();
            let mut reasons = status.state.holds.iter().map(|hold| hold.reason).peekable();
            !status.is_overtaken() && reasons.peek().is_some() && reasons.all(|reason| reason == Reason::Conflict)
        };
        if !is_in_conflict() {
            return false;
        }
        for name in cell.target().neighbours.iter().chain([&cell.name]) {
            if let Ok(target) = self.cell(name) {
                target.inbox.ask(|_| ()).await;
            }
        }
        is_in_conflict()
    }

    /// Ends early where waiting cannot help.
    async fn await_commit(&self, cell: &TargetCell, mut wanted: Option<String>) -> Arrival {
        let mut changes = self.services.registry.changes_of([&cell.name]);
        loop {
            let status = cell.status();
            let (state, liveness) = (&status.state, status.liveness());
            wanted = wanted.or_else(|| state.fetched.as_ref().map(|head| head.id.to_string()));
            let wanted = wanted.as_deref().unwrap_or_default();
            let is_blind = state.problem.as_ref().is_some_and(|problem| problem.is_final && problem.kind.blinds());
            if !includes(cell, state.fetched.as_ref(), wanted).await {
                if is_blind {
                    return Arrival::NotLive;
                }
                tokio::time::sleep(REFETCH).await;
                cell.fetch().await;
                // The target has been told of the fetch, and has still to take it in.
                cell.inbox.ask(|_| ()).await;
                continue;
            }
            // However the target stands on an earlier commit, that says nothing of one that has yet to soak.
            if let Some(deferral) = &state.deferral
                && !includes(cell, Some(&deferral.meanwhile), wanted).await
            {
                if (deferral.hold.is_final || is_blind) && !status.is_overtaken() {
                    return Arrival::NotLive;
                }
                changes.next().await;
                continue;
            }
            let arrival = match liveness {
                Liveness::Live | Liveness::LiveWithDrift => Arrival::Live,
                Liveness::NotLive(_) if self.has_lasting_conflict(cell).await => Arrival::NotLive,
                Liveness::NotLive(obstacle) if !obstacle.is_final => {
                    changes.next().await;
                    continue;
                }
                // A token that cannot compare a secret cannot have written it either.
                Liveness::NotLive(obstacle)
                    if obstacle.cause == Cause::Unverified && status.identity.apply == ApplyMode::Never =>
                {
                    Arrival::Unverified
                }
                Liveness::NotLive(_) => Arrival::NotLive,
            };
            // A pin may keep the target at an earlier commit.
            return if includes(cell, state.planned.as_ref(), wanted).await { arrival } else { Arrival::NotLive };
        }
    }
}

/// Whether `commit` is the one that `prefix` names, or comes after it.
async fn includes(cell: &TargetCell, commit: Option<&Commit>, prefix: &str) -> bool {
    let Some(id) = commit.map(|commit| commit.id.clone()) else { return false };
    let (source, prefix) = (cell.target().source.clone(), prefix.to_lowercase());
    let descends = |mirror: &Mirror, id: &CommitId, prefix: &str| {
        mirror.find(prefix).and_then(|wanted| mirror.descends_from(id, &wanted.id))
    };
    id.to_string().starts_with(&prefix)
        || blocking(
            move || matches!(&source, ManifestSource::Git(mirror) if descends(mirror, &id, &prefix) == Ok(true)),
        )
        .await
}
