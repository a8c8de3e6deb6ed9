//! The revisions that git names.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::WritebackError;
use crate::adapters::tasks::blocking;
use crate::model::names::{CommitId, ResourceId, Revision};
use crate::policy::target::ProblemKind;
use crate::reconcile::{Loader, ResolvedTarget, Services};

/// Of each application of the target's manifest at `commit`.
pub async fn named_revisions(
    target: Arc<ResolvedTarget>,
    commit: CommitId,
    services: &Services,
) -> Result<BTreeMap<ResourceId, Option<Revision>>, WritebackError> {
    let read = blocking(move || Loader::new(&target, Some(&commit)).without_secrets(None));
    let desired = services.local_work.pass(1, read).await.map_err(|problem| match problem.kind {
        ProblemKind::Manifest => WritebackError::NotAllowed(problem.message),
        _ => WritebackError::Unknown(problem.message),
    })?;
    let applications = desired.manifest.applications.iter();
    Ok(applications.map(|named| (named.resource(), named.revision.as_deref().cloned())).collect())
}
