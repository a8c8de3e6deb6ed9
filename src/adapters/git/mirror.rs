//! One remote, as the rest of the program sees it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use chrono::{DateTime, Utc};
use tokio::time::{Instant, timeout};

use super::cache::Cache;
use super::fetch::{self, Answer, Mode, Request};
use super::objects::{Objects, malformed};
use super::{Commit, FileEdit, GitError, Remote, Tip, TrustedKeys, edits, revert, tree};
use crate::adapters::sign_in::SignIn;
use crate::documents::compose::Listed;
use crate::documents::patch::Patch;
use crate::model::names::{CommitId, Reference, Transport};

/// The disposable cache of one remote. All but [`Mirror::fetch`] is blocking, local, and safe during a fetch.
#[derive(Debug)]
pub struct Mirror {
    folder: PathBuf,
    remote: Remote,
    /// Gives each fetch its token, in place of the remote's.
    app: Option<Arc<SignIn>>,
    fetching: tokio::sync::Mutex<()>,
    /// Shared by readers; taken alone to replace the clone.
    clone_in_use: RwLock<()>,
    reader_found_damage: AtomicBool,
}

impl Mirror {
    pub fn new(folder: PathBuf, remote: Remote) -> Self {
        Self {
            folder,
            remote,
            app: None,
            fetching: tokio::sync::Mutex::default(),
            clone_in_use: RwLock::default(),
            reader_found_damage: AtomicBool::new(false),
        }
    }

    pub fn fetching_as(self, app: Option<Arc<SignIn>>) -> Self {
        Self { app, ..self }
    }

    /// Another cache of the same remote.
    pub(super) fn twin_in(&self, folder: PathBuf) -> Self {
        Self::new(folder, self.remote.clone()).fetching_as(self.app.clone())
    }

    pub fn is_of_same_repository(&self, other: &Self) -> bool {
        self.remote.url.is_same_repository(&other.remote.url)
    }

    /// One entry for each wanted reference, in order. Dropping the future kills the fetch.
    pub async fn fetch(&self, wanted: &[Reference]) -> Result<Vec<Result<Commit, GitError>>, GitError> {
        self.fetch_with(wanted, fetch::in_child_process).await
    }

    /// The same, with the tag that each range of versions came to.
    pub async fn fetch_tips(&self, wanted: &[Reference]) -> Result<Vec<Result<Tip, GitError>>, GitError> {
        Ok(self.answer(wanted, fetch::in_child_process).await?.tips)
    }

    pub(super) async fn fetch_with<F: Future<Output = Result<Answer, GitError>>>(
        &self,
        wanted: &[Reference],
        perform: impl Fn(Request) -> F,
    ) -> Result<Vec<Result<Commit, GitError>>, GitError> {
        Ok(self.answer(wanted, perform).await?.tips.into_iter().map(|tip| Ok(tip?.commit)).collect())
    }

    pub(super) async fn answer<F: Future<Output = Result<Answer, GitError>>>(
        &self,
        wanted: &[Reference],
        perform: impl Fn(Request) -> F,
    ) -> Result<Answer, GitError> {
        let _alone = self.fetching.lock().await;
        let (started, perform) = (Instant::now(), &perform);
        let answer_of = |remote| self.answer_of(remote, started, wanted, perform);
        let Some(app) = &self.app else { return answer_of(self.remote.clone()).await };
        // With a user name, a refusal comes without the advice for other forges' tokens.
        let username = Some(fetch::DEFAULT_USERNAME.to_owned());
        let fetch = |token| answer_of(Remote { username: username.clone(), token: Some(token), ..self.remote.clone() });
        app.with_token(fetch, |error| matches!(error, GitError::Denied(_))).await.map_err(|error| match error {
            GitError::Denied(detail) => GitError::AppDenied(detail),
            error => error,
        })
    }

    async fn answer_of<F: Future<Output = Result<Answer, GitError>>>(
        &self,
        remote: Remote,
        started: Instant,
        wanted: &[Reference],
        perform: impl Fn(Request) -> F,
    ) -> Result<Answer, GitError> {
        let attempt =
            |mode| self.attempt(&remote, started, mode, perform(Request::new(&self.folder, &remote, wanted, mode)));

        if self.reader_found_damage.load(Ordering::Relaxed) {
            return attempt(Mode::Rebuild).await;
        }
        let answer = match attempt(Mode::Update).await {
            // An update builds on cached objects, so a broken download or a crash may be the cache's fault too.
            Err(error @ (GitError::Damaged(_) | GitError::Download(_) | GitError::Process(_))) if self.is_cached() => {
                tracing::debug!(%error, "cloning afresh");
                attempt(Mode::Rebuild).await?
            }
            Ok(answer) if answer.has_too_many_packs => attempt(Mode::Rebuild).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "could not compact the git cache; keeping it as it is");
                answer
            }),
            outcome => outcome?,
        };
        Ok(answer)
    }

    async fn attempt(
        &self,
        remote: &Remote,
        started: Instant,
        mode: Mode,
        work: impl Future<Output = Result<Answer, GitError>>,
    ) -> Result<Answer, GitError> {
        let time_left = remote.timeout.saturating_sub(started.elapsed());
        let outcome = timeout(time_left, work).await.map_err(|_| GitError::TimedOut(remote.timeout))?;
        let answer = outcome.map_err(|error| error.scrubbed(&fetch::scrubber(remote)))?;
        if mode == Mode::Rebuild {
            let _no_readers = self.clone_in_use.write().unwrap_or_else(PoisonError::into_inner);
            self.cache().swap_in_fresh()?;
            self.reader_found_damage.store(false, Ordering::Relaxed);
        }
        Ok(answer)
    }

    /// `path` is relative to the root of the commit, and neither it nor a link on its way may leave the commit.
    pub fn read(&self, commit: &CommitId, path: &str, max_bytes: u64) -> Result<Vec<u8>, GitError> {
        self.with_objects(|objects| tree::read(objects, commit, path, max_bytes))
    }

    pub fn list(&self, commit: &CommitId, folder: &str) -> Result<Vec<Listed>, GitError> {
        self.with_objects(|objects| tree::list(objects, commit, folder))
    }

    pub fn find(&self, hex_prefix: &str) -> Result<Commit, GitError> {
        self.with_objects(|objects| objects.find(hex_prefix))
    }

    /// True of a commit and itself. The ancestor's own objects are not needed: they may be gone.
    pub fn descends_from(&self, commit: &CommitId, ancestor: &CommitId) -> Result<bool, GitError> {
        self.with_objects(|objects| objects.descends_from(commit, ancestor))
    }

    /// Those of the candidates that `commit` descends from, in their order.
    pub fn ancestors_among(&self, commit: &CommitId, candidates: &[CommitId]) -> Result<Vec<CommitId>, GitError> {
        self.with_objects(|objects| objects.ancestors_among(commit, candidates))
    }

    pub fn first_parent(&self, commit: &CommitId) -> Result<Option<CommitId>, GitError> {
        self.with_objects(|objects| objects.first_parent(commit))
    }

    /// What takes `commits`, the newest first, back on top of `head`.
    pub fn revert(&self, head: &CommitId, commits: &[CommitId]) -> Result<Patch, GitError> {
        self.with_objects(|objects| revert::revert(objects, head, commits))
    }

    /// What a commit of `patch` on top of `base` has to write.
    pub fn edits(&self, base: &CommitId, patch: &Patch) -> Result<Vec<FileEdit>, GitError> {
        self.with_objects(|objects| edits::of(objects, base, patch))
    }

    /// Says who signed the commit, if their key is trusted and is valid at `now`.
    pub fn verify(&self, commit: &CommitId, keys: &TrustedKeys, now: DateTime<Utc>) -> Result<String, GitError> {
        self.with_objects(|objects| {
            let commit = objects.commit(commit)?;
            let (signature, signed) =
                commit.signature().map_err(|_| malformed(commit.id))?.ok_or(GitError::Unsigned)?;
            keys.verify(&signature, &signed.to_bstring(), now)
        })
    }

    fn with_objects<T>(&self, look: impl FnOnce(&Objects) -> Result<T, GitError>) -> Result<T, GitError> {
        let _no_swap = self.clone_in_use.read().unwrap_or_else(PoisonError::into_inner);
        let open = || {
            if self.is_cached() { Ok(self.cache().current()?.objects) } else { Objects::open_local(&self.remote.url) }
        };
        // gix trusts the offsets in a pack's index, and can panic on a corrupt one.
        let outcome = catch_unwind(AssertUnwindSafe(|| look(&open()?)))
            .unwrap_or_else(|_| Err(GitError::Damaged("an object could not be decoded".into())));
        match outcome {
            Err(GitError::Damaged(detail)) if !self.is_cached() => Err(fetch::damaged_source(&detail)),
            Err(GitError::Damaged(_)) => {
                self.reader_found_damage.store(true, Ordering::Relaxed);
                outcome
            }
            _ => outcome,
        }
    }

    fn is_cached(&self) -> bool {
        self.remote.url.transport() != Transport::Local
    }

    fn cache(&self) -> Cache<'_> {
        Cache { folder: &self.folder, url: &self.remote.url }
    }
}
