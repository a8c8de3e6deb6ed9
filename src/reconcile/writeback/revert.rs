//! The revert of the commits that made an application fail, on the branch's head.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Draft, WritebackError};
use crate::adapters::git::{GitError, Mirror};
use crate::adapters::sandbox::Sandbox;
use crate::adapters::tasks::blocking;
use crate::documents::compose;
use crate::documents::patch::Patch;
use crate::model::names::{CommitId, ResourceId};
use crate::model::secret::HashKey;
use crate::plan::Version;
use crate::policy::target::{ProblemKind, TargetState};
use crate::reconcile::{Loader, ManifestSource, ResolvedTarget, Services};

/// Each is composed.
const MAX_COMMITS_SEARCHED: usize = 100;

type Versions = BTreeMap<ResourceId, Version>;

/// Of all that `state` has in quarantine. One push may hold several commits, so those that changed it are looked for.
pub async fn revert(
    target: Arc<ResolvedTarget>,
    state: Arc<TargetState>,
    head: CommitId,
    services: &Services,
) -> Result<Draft, WritebackError> {
    let key = services.store.key.clone();
    let work = blocking(move || match &target.source {
        ManifestSource::Git(mirror) => History { target: &target, mirror, state: &state, key }.revert(head),
        ManifestSource::Directory(..) => Err(WritebackError::NotAllowed("a directory has no commits".into())),
    });
    services.secret_reads.pass(1, work).await
}

struct History<'a> {
    target: &'a ResolvedTarget,
    mirror: &'a Mirror,
    state: &'a TargetState,
    key: HashKey,
}

impl History<'_> {
    fn revert(&self, head: CommitId) -> Result<Draft, WritebackError> {
        let mut draft = Draft { base: head, patch: Patch::default(), made: Vec::new(), left_out: Vec::new() };
        let at_head = self.versions_at(&draft.base)?;
        let at_head = at_head.ok_or_else(|| WritebackError::NotAllowed("the branch's manifest is invalid".into()))?;
        let mut wanted = Versions::new();
        for (application, trial) in self.state.trials.iter().filter(|(_, trial)| trial.is_quarantined()) {
            let (Some(breakage), Some(good)) = (&trial.breakage, self.state.trials.verified(application)) else {
                continue;
            };
            // Read again, so that both have the host's secrets as they are now, and differ only in what git says.
            let good = self.versions_at(&good.commit)?.and_then(|mut versions| versions.remove(application));
            let why_not = match (at_head.get(application).filter(|now| now.is_as(&trial.version)), good) {
                (None, _) => "the branch no longer has the version that failed",
                (_, None) => "its last verified version can no longer be read",
                (Some(now), Some(good)) if now.is_as(&good) => {
                    "no commit changed it: a rotated secret was the cause, so put that right where it is kept"
                }
                (Some(_), Some(good)) => {
                    draft.made.push(format!("{application} was rolled back, because it {}", breakage.seen));
                    wanted.insert(application.clone(), good);
                    continue;
                }
            };
            draft.left_out.push(format!("{application}: {why_not}"));
        }
        let commits = self.departures(wanted, &draft.base, at_head)?;
        draft.patch = self.mirror.revert(&draft.base, &commits)?;
        self.check(&draft)?;
        draft.made.extend(commits.iter().map(|commit| format!("reverts {commit}")));
        Ok(draft)
    }

    /// A later commit may rely on a file or a variable that the revert takes away.
    fn check(&self, Draft { base, patch, .. }: &Draft) -> Result<(), WritebackError> {
        let (files, target) = (self.target.source.tree(Some(base)), self.target);
        compose::from_repository(
            &patch.applied_to(&files),
            target.config.path(),
            &target.choices(),
            &Sandbox::default(),
        )
        .map(drop)
        .map_err(|faults| {
            WritebackError::NotAllowed(format!(
                "the revert would leave the manifest invalid, so make it by hand: {faults}"
            ))
        })
    }

    /// The commits that led away from the `wanted` versions, newest first.
    fn departures(
        &self,
        mut wanted: Versions,
        head: &CommitId,
        mut later: Versions,
    ) -> Result<Vec<CommitId>, WritebackError> {
        let (mut found, mut step, mut commit) = (Vec::new(), Vec::new(), head.clone());
        for _ in 0..MAX_COMMITS_SEARCHED {
            let Some(parent) = self.mirror.first_parent(&commit)?.filter(|_| !wanted.is_empty()) else { break };
            step.push(std::mem::replace(&mut commit, parent));
            // Invalid commits count as one with that which mended them.
            let Some(earlier) = self.versions_at(&commit)? else { continue };
            let was = |application, version: &Version| earlier.get(application).is_some_and(|was| was.is_as(version));
            if !wanted.keys().all(|application| later.get(application).is_some_and(|then| was(application, then))) {
                found.append(&mut step);
            }
            step.clear();
            wanted.retain(|application, good| !earlier.get(application).is_some_and(|was| was.is_as(good)));
            later = earlier;
        }
        match wanted.keys().next() {
            None => Ok(found),
            Some(application) => Err(WritebackError::NotAllowed(format!(
                "none of the branch's last {MAX_COMMITS_SEARCHED} commits has the verified version of {application}"
            ))),
        }
    }

    /// Of the applications on trial. `None` for a commit that is invalid or gone.
    fn versions_at(&self, commit: &CommitId) -> Result<Option<Versions>, WritebackError> {
        if let Err(GitError::UnknownCommit(_)) = self.mirror.first_parent(commit) {
            return Ok(None);
        }
        let loader = Loader::new(self.target, Some(commit));
        let bare = match loader.without_secrets(None) {
            Ok(bare) => bare,
            Err(problem) if problem.kind == ProblemKind::Manifest => return Ok(None),
            Err(problem) => return Err(WritebackError::Unknown(problem.message)),
        };
        let desired = loader.refreshed(bare.clone()).unwrap_or(bare);
        let version = |(application, _): (&ResourceId, _)| {
            Some((application.clone(), desired.version_of(desired.application(application)?, commit, &self.key)))
        };
        Ok(Some(self.state.trials.iter().filter_map(version).collect()))
    }
}

impl From<GitError> for WritebackError {
    fn from(error: GitError) -> Self {
        if error.is_transient() { Self::Unknown(error.to_string()) } else { Self::NotAllowed(error.to_string()) }
    }
}
