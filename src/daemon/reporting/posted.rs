//! Posts to a forge only what it has not been told, by this process or by an earlier one.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::adapters::forge::{Forge, ForgeError, NewStatus, Occasion, PipelineId};
use crate::model::names::{CommitId, ConfigName};
use crate::policy::messages::{CommitStatus, Phase};
use crate::reconcile::Services;

/// After this many, new words are no reason for another. Most forges keep every status, and GitHub only 1,000.
const REWORDINGS: u32 = 20;

#[derive(Clone)]
pub struct PostedToForge {
    pub repository: ConfigName,
    pub forge: Arc<Forge>,
    pub services: Arc<Services>,
}

#[derive(Serialize, Deserialize)]
struct PostedStatus {
    phase: Phase,
    fingerprint: String,
    count: u32,
    #[serde(default)]
    pipeline: Option<PipelineId>,
}

impl PostedStatus {
    fn is_unfinished(&self) -> bool {
        matches!(self.phase, Phase::Pending | Phase::Waiting)
    }
}

#[derive(Serialize, Deserialize)]
struct PostedComment {
    id: u64,
    fingerprint: String,
}

impl PostedToForge {
    pub async fn status(
        &self,
        commit: &CommitId,
        subject: &str,
        says: &CommitStatus,
        occasion: Occasion<'_>,
    ) -> Result<(), ForgeError> {
        let (series, key) = (self.statuses_of(subject), commit.to_string());
        let fingerprint = self.fingerprint(&says.description);
        let earlier: Option<PostedStatus> = self.recall(&series, &key).await;
        let is_told = |earlier: &PostedStatus| {
            earlier.phase == says.phase && (earlier.fingerprint == fingerprint || earlier.count >= REWORDINGS)
        };
        if earlier.as_ref().is_some_and(is_told) {
            return Ok(());
        }
        let unfinished_in =
            earlier.as_ref().filter(|earlier| earlier.is_unfinished()).and_then(|earlier| earlier.pipeline);
        let pipeline = match self.forge.set_status(&NewStatus { commit, subject, says, occasion, unfinished_in }).await
        {
            // It counts as told, or it would be sent for ever.
            Err(error @ ForgeError::Rejected(_)) => {
                tracing::warn!(repository = %self.repository, commit = commit.short(), %error, "status rejected");
                None
            }
            result => result?,
        };
        let pipeline = pipeline.or(unfinished_in);
        let count = earlier.map_or(0, |earlier| earlier.count).saturating_add(1);
        self.services.store.save_post(&series, &key, &PostedStatus { phase: says.phase, fingerprint, count, pipeline });
        tracing::debug!(commit = commit.short(), subject, description = says.description, "status set");
        Ok(())
    }

    pub async fn phase(&self, commit: &CommitId, subject: &str) -> Option<Phase> {
        self.recall(&self.statuses_of(subject), &commit.to_string()).await.map(|posted: PostedStatus| posted.phase)
    }

    /// The commits whose status is neither a success nor a failure.
    pub async fn unfinished(&self, subject: &str) -> Vec<CommitId> {
        let posted = self.services.store.posts::<PostedStatus>(&self.statuses_of(subject)).await.unwrap_or_default();
        let open = posted.into_iter().filter(|(_, posted)| posted.is_unfinished());
        open.filter_map(|(commit, _)| commit.parse().ok()).collect()
    }

    pub async fn comment(&self, pull: u64, text: &str) -> Result<(), ForgeError> {
        let (series, key, fingerprint) = (self.series("comments"), pull.to_string(), self.fingerprint(text));
        let earlier: Option<PostedComment> = self.recall(&series, &key).await;
        if earlier.as_ref().is_none_or(|earlier| earlier.fingerprint != fingerprint) {
            let id = self.forge.put_comment(pull, earlier.map(|earlier| earlier.id), text).await?;
            self.services.store.save_post(&series, &key, &PostedComment { id, fingerprint });
        }
        Ok(())
    }

    fn statuses_of(&self, subject: &str) -> String {
        self.series(&format!("statuses/{subject}"))
    }

    /// What one forge was told says nothing of another.
    fn series(&self, what: &str) -> String {
        format!("{what} of {} at {}", self.forge.settings.name(), self.forge.address())
    }

    fn fingerprint(&self, text: &str) -> String {
        self.services.store.key.start().add(text).hex()
    }

    /// A store that fails costs a repetition, which is better than silence.
    async fn recall<T: DeserializeOwned + Send + 'static>(&self, series: &str, key: &str) -> Option<T> {
        let recalled = self.services.store.post(series, key).await;
        recalled.inspect_err(|error| tracing::warn!(%error, "could not read what was posted")).ok()?
    }
}
