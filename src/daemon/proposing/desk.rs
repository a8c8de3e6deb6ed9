//! Keeps the one pull request of a target and a purpose equal to a draft. All that it goes by is read from the forge,
//! so a restart, a lost store and a lost reply are no special cases.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::adapters::forge::{BranchHead, Filing, Forge, ForgeError, NewCommit, Stage, Wording};
use crate::adapters::git::{GitError, Mirror};
use crate::adapters::tasks::blocking;
use crate::daemon::ResolvedConfig;
use crate::model::names::{CommitId, ConfigName, Reference};
use crate::policy::messages::{Marker, Predecessor, Proposal, Purpose, inert};
use crate::policy::target::Trigger;
use crate::reconcile::writeback::Draft;
use crate::reconcile::{ManifestSource, ResolvedTarget};

const MAX_ADDRESS_CHARS: usize = 500;

pub struct Desk {
    pub purpose: Purpose,
    pub target: Arc<ResolvedTarget>,
    forge: Arc<Forge>,
    mirror: Arc<Mirror>,
    /// The only one that it writes.
    branch: String,
}

/// How a purpose stands on the forge. Each text is the address of a pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Opened(String),
    Updated(String),
    Unchanged(String),
    /// It was moot, and has been closed.
    Withdrawn(String),
    /// There is none, and none is called for.
    Clear,
    /// A person closed one with the same content.
    Declined(String),
    /// A person has pushed to it, reopened it or replaced its text. Without a pull request, the text is the branch.
    TakenOver(String),
}

#[derive(Debug, thiserror::Error)]
pub enum ProposalError {
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("the branch has moved on the forge since it was fetched; try again")]
    BaseMoved,
    #[error("the default branch, {0}, is one that the agent writes: give the `forge` another `name`")]
    Reserved(String),
}

impl ProposalError {
    pub fn pause(&self) -> Duration {
        if let Self::Forge(error) = self { error.pause() } else { Duration::ZERO }
    }
}

impl Desk {
    /// The error says what the configuration lacks.
    pub fn new(resolved: &ResolvedConfig, name: &ConfigName, purpose: Purpose) -> Result<Self, String> {
        if let Some(obstacle) = resolved.config.obstacle_to_proposals(name) {
            return Err(obstacle);
        }
        let parts = resolved.targets.get(name).and_then(|target| {
            let ManifestSource::Git(mirror) = &target.source else { return None };
            Some((target.clone(), resolved.reporting.forges.get(&target.identity.repository)?.clone(), mirror.clone()))
        });
        let (target, forge, mirror) = parts.ok_or_else(|| format!("{name} was removed from the configuration"))?;
        Ok(Self { branch: purpose.branch(forge.settings.name(), name)?, purpose, target, forge, mirror })
    }

    /// Tells this desk from any other, on any forge.
    pub fn address(&self) -> String {
        format!("{} at {}", self.branch, self.forge.address())
    }

    /// The offers of the pull requests that a person has merged or closed.
    pub async fn answered_offers(&self) -> Result<BTreeSet<String>, ForgeError> {
        let markers = self.closed().await?.into_iter().filter_map(|(_, marker)| marker);
        Ok(markers.filter(|marker| !marker.is_withdrawn).flat_map(|marker| marker.offers).collect())
    }

    /// Whether merging a pull request of this desk moves that reference.
    pub async fn moves(&self, mirror: &Mirror, reference: &Reference) -> Result<bool, ProposalError> {
        match reference {
            Reference::Branch(branch) if self.mirror.is_of_same_repository(mirror) => Ok(*branch == self.base().await?),
            _ => Ok(false),
        }
    }

    /// An empty patch closes the pull request.
    pub async fn settle(&self, draft: &Draft, offers: &[String]) -> Result<Standing, ProposalError> {
        if draft.patch.is_empty() {
            return self.withdraw().await;
        }
        let _alone = self.forge.proposing.lock().await;
        let base = self.base().await?;
        let proposal = Proposal {
            target: &self.target.identity.name,
            purpose: &self.purpose,
            base: (&base, &draft.base),
            patch: &draft.patch,
            made: &draft.made,
            left_out: &draft.left_out,
            offers,
        };
        let standing = match self.open().await? {
            Some(open) => self.update(&proposal, open).await?,
            None => self.file(&proposal).await?,
        };
        Ok(self.logged(standing))
    }

    /// The branch stays: Gitea closes the pull requests of a deleted one a moment later, and might hit the next.
    pub async fn withdraw(&self) -> Result<Standing, ProposalError> {
        let _alone = self.forge.proposing.lock().await;
        let Some(open) = self.open().await? else { return Ok(Standing::Clear) };
        let standing = match self.still_own(&open).await? {
            Some((marker, _)) => {
                self.forge.close_pull_request(open.number, &marker.withdrawing(&open.body)).await?;
                Standing::Withdrawn(address(&open.url))
            }
            None => Standing::TakenOver(address(&open.url)),
        };
        Ok(self.logged(standing))
    }

    async fn update(&self, proposal: &Proposal<'_>, open: Filing) -> Result<Standing, ProposalError> {
        let Some((marker, head)) = self.still_own(&open).await? else {
            return Ok(Standing::TakenOver(address(&open.url)));
        };
        let commit = match head.commit == marker.head && marker.fit == proposal.fit() {
            true => head.commit,
            false => self.commit(proposal, Predecessor::Marked(&marker), Some(head)).await?,
        };
        let wanted = proposal.marker(commit);
        if wanted == marker {
            return Ok(Standing::Unchanged(address(&open.url)));
        }
        let wording = Wording { base: proposal.base.0, title: &proposal.title(), body: &proposal.body(&wanted) };
        self.forge.reword_pull_request(open.number, &wording).await?;
        Ok(Standing::Updated(address(&open.url)))
    }

    async fn file(&self, proposal: &Proposal<'_>) -> Result<Standing, ProposalError> {
        let (closed, content) = (self.closed().await?, proposal.content());
        let is_declined = |marker: &Marker| !marker.is_withdrawn && marker.content == content;
        let mut unmerged = closed.iter().filter(|(filing, _)| !filing.is_merged);
        if let Some((filing, _)) = unmerged.find(|(_, marker)| marker.as_ref().is_some_and(is_declined)) {
            return Ok(Standing::Declined(address(&filing.url)));
        }
        let (last, head) = (closed.first(), self.forge.branch(&self.branch).await?);
        let earlier = match last {
            None => Predecessor::None,
            Some((_, Some(marker))) => Predecessor::Marked(marker),
            Some((filing, None)) => Predecessor::Unmarked(filing.number),
        };
        let is_merged = |head| last.is_some_and(|(last, _)| last.is_merged && last.head.as_ref() == Some(head));
        if head.as_ref().is_some_and(|head| !is_merged(&head.commit) && !earlier.vouches(&head.commit, &head.message)) {
            return Ok(Standing::TakenOver(format!("the branch {}", self.branch)));
        }
        let marker = proposal.marker(self.commit(proposal, earlier, head).await?);
        let wording = Wording { base: proposal.base.0, title: &proposal.title(), body: &proposal.body(&marker) };
        Ok(Standing::Opened(address(&self.forge.open_pull_request(&self.branch, &wording).await?)))
    }

    async fn commit(
        &self,
        proposal: &Proposal<'_>,
        earlier: Predecessor<'_>,
        head: Option<BranchHead>,
    ) -> Result<CommitId, ProposalError> {
        let ((base, parent), message) = (proposal.base, proposal.commit_message(earlier));
        // What has moved it may be the merge of this very change.
        if self.forge.branch(base).await?.is_none_or(|base| base.commit != *parent) {
            self.target.fetches.ask(Trigger::Timer);
            return Err(ProposalError::BaseMoved);
        }
        // An earlier try got this far.
        if let Some(made) = head.as_ref().filter(|head| head.message.trim_end() == message) {
            return Ok(made.commit.clone());
        }
        let (mirror, commit, patch) = (self.mirror.clone(), parent.clone(), proposal.patch.clone());
        let edits = blocking(move || mirror.edits(&commit, &patch)).await?;
        let replaces = head.as_ref().map(|head| &head.commit);
        let new = NewCommit { branch: &self.branch, replaces, base, parent, message: &message, edits: &edits };
        Ok(self.forge.commit(&new).await?)
    }

    /// `None` once a person has made it theirs.
    async fn still_own(&self, open: &Filing) -> Result<Option<(Marker, BranchHead)>, ForgeError> {
        let Some(marker) = Marker::find(&open.body).filter(|marker| open.is_own && !marker.is_withdrawn) else {
            return Ok(None);
        };
        let head = self.forge.branch(&self.branch).await?;
        let head = head.filter(|head| Predecessor::Marked(&marker).vouches(&head.commit, &head.message));
        Ok(head.map(|head| (marker, head)))
    }

    async fn open(&self) -> Result<Option<Filing>, ForgeError> {
        Ok(self.forge.filings(&self.branch, Stage::Open).await?.into_iter().next())
    }

    /// The agent's own, newest first. Anyone who may read can open one from the branch, and write a marker in it.
    async fn closed(&self) -> Result<Vec<(Filing, Option<Marker>)>, ForgeError> {
        let own = self.forge.filings(&self.branch, Stage::Closed).await?.into_iter().filter(|filing| filing.is_own);
        let with_marker = |filing: Filing| {
            let marker = Marker::find(&filing.body);
            (filing, marker)
        };
        Ok(own.map(with_marker).collect())
    }

    /// The branch that the target follows. Only the forge knows the default one, which another target may follow.
    async fn base(&self) -> Result<String, ProposalError> {
        match (self.forge.default_branch().await?, self.target.config.reference()) {
            (Some(default), _) if Purpose::reserves(self.forge.settings.name(), &default) => {
                Err(ProposalError::Reserved(default))
            }
            (_, Reference::Branch(branch)) | (Some(branch), _) => Ok(branch),
            (None, _) => Err(ProposalError::BaseMoved),
        }
    }

    fn logged(&self, standing: Standing) -> Standing {
        let (target, purpose) = (&*self.target.identity.name, self.purpose.to_string());
        match &standing {
            Standing::Opened(url) => tracing::info!(target, purpose, url, "pull request opened"),
            Standing::Updated(url) => tracing::info!(target, purpose, url, "pull request updated"),
            Standing::Withdrawn(url) => tracing::info!(target, purpose, url, "pull request closed"),
            Standing::Declined(url) => {
                tracing::info!(target, purpose, url, "not proposed again, since a person closed it")
            }
            Standing::TakenOver(url) => tracing::warn!(target, purpose, url, "left to the person who changed it"),
            Standing::Unchanged(_) | Standing::Clear => {}
        }
        standing
    }
}

/// It is printed on a terminal.
fn address(url: &str) -> String {
    inert(url, MAX_ADDRESS_CHARS)
}
