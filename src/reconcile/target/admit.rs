//! Which commit a pass reads, and whether it is to be trusted.

use std::sync::Arc;

use chrono::Utc;

use super::{Reconciler, ResolvedTarget};
use crate::adapters::git::{GitError, Mirror};
use crate::documents::compose::Composed;
use crate::model::names::Commit;
use crate::policy::gates::{Hold, Reason};
use crate::policy::target::{Anchor, Problem, ProblemKind};
use crate::reconcile::ManifestSource;

pub struct Admission {
    pub commit: Commit,
    /// The manifest, where it had to be read to name the commit.
    pub composed: Option<Composed>,
    /// The repository could not be fetched, so the commit is only the last one known.
    pub unreachable: Option<Problem>,
}

impl Reconciler {
    pub(super) async fn admit(&mut self, target: &Arc<ResolvedTarget>) -> Result<Admission, Problem> {
        self.commit_holds.clear();
        let admission = match &target.source {
            ManifestSource::Git(mirror) => self.admit_from_git(target, mirror).await?,
            ManifestSource::Directory(..) => {
                self.pin = self.edit_controls(|controls| controls.pin = None).pin;
                let target = target.clone();
                let (commit, composed, files) = blocking(move || {
                    let tree = target.source.tree(None);
                    let composed = tree.compose(target.config.path(), &target.choices());
                    (tree.as_commit(), composed, tree.host_paths())
                })
                .await;
                self.files = files;
                let commit = self.record.fetched.insert(commit?).clone();
                Admission { commit, composed: Some(composed?), unreachable: None }
            }
        };
        Ok(admission)
    }

    async fn admit_from_git(
        &mut self,
        target: &Arc<ResolvedTarget>,
        mirror: &Arc<Mirror>,
    ) -> Result<Admission, Problem> {
        let head = self
            .head
            .as_ref()
            .ok_or_else(|| ProblemKind::Starting.because("the repository has not been fetched yet"))?;
        let pin = self.services.registry.get(&self.name).and_then(|status| status.controls.pin);
        self.pin.clone_from(&pin);
        let (fetched, unreachable) =
            match head.commit.clone().map_err(|reason| ProblemKind::Repository.because(reason)) {
                Ok(commit) => (commit, None),
                Err(problem) => {
                    let known =
                        self.record.fetched.clone().filter(|_| {
                            self.record.anchor.as_ref().is_some_and(|anchor| anchor.source == target.origin)
                        });
                    (known.ok_or_else(|| problem.clone())?, Some(problem))
                }
            };
        self.record.fetched = Some(fetched.clone());
        let commit = pin.as_ref().map_or(&fetched, |pin| &pin.commit).clone();
        // When the cache cannot answer, it is the failed fetch that explains why.
        let explain = |problem| unreachable.clone().unwrap_or(problem);
        if target.trusted_keys.is_some() {
            let (target, mirror, id) = (target.clone(), mirror.clone(), commit.id.clone());
            let signed = blocking(move || {
                target.trusted_keys.iter().try_for_each(|keys| mirror.verify(&id, keys, Utc::now()).map(drop))
            })
            .await;
            signed.map_err(|error| explain(git_problem(ProblemKind::Signature, &commit, &error)))?;
        }
        if pin.is_none() {
            self.check_history(target, mirror, &commit).await.map_err(explain)?;
        }
        self.files.clear();
        Ok(Admission { commit, composed: None, unreachable })
    }

    /// Moves the anchor to the commit, unless that would drop history which nobody has agreed to drop.
    async fn check_history(
        &mut self,
        target: &ResolvedTarget,
        mirror: &Arc<Mirror>,
        commit: &Commit,
    ) -> Result<(), Problem> {
        let accepted = self.services.registry.get(&self.name).and_then(|status| status.controls.accepted);
        if let Some(anchor) =
            self.record.anchor.as_ref().filter(|anchor| anchor.source == target.origin && anchor.commit != commit.id)
            && target.config.holds_rewrites()
            && accepted.as_ref() != Some(&commit.id)
        {
            let (mirror, id, ancestor) = (mirror.clone(), commit.id.clone(), anchor.commit.clone());
            let descends = blocking(move || mirror.descends_from(&id, &ancestor)).await;
            if !descends.map_err(|error| git_problem(ProblemKind::Manifest, commit, &error))? {
                let (new, old) = (commit.id.short(), anchor.commit.short());
                let message = format!(
                    "history was rewritten: {new} does not descend from {old}; accept it with `noust-agent sync {} --accept {new}`",
                    self.name
                );
                self.commit_holds.push(Hold::new(Reason::Rewritten, message));
                return Ok(());
            }
        }
        self.record.anchor = Some(Anchor { source: target.origin.clone(), commit: commit.id.clone() });
        if accepted.is_some() {
            self.edit_controls(|controls| controls.accepted = None);
        }
        Ok(())
    }
}

fn git_problem(kind: ProblemKind, commit: &Commit, error: &GitError) -> Problem {
    if error.is_transient() { ProblemKind::Repository } else { kind }
        .because(format!("commit {}: {error}", commit.id.short()))
}

/// Off the runtime's thread, so that a slow disk holds one target and not all.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
