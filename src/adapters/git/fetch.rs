//! One fetch: ask the remote what its names point to, and download the history that the cache lacks.

mod content_type;
mod http;
mod message;
mod pack;
mod process;
mod pull;
mod refusal;
mod select;
mod session;
mod ssh;
mod ssh_files;

use gix::ObjectId;
use gix::objs::Kind;
pub(super) use http::{DEFAULT_USERNAME, scrubber};
pub(super) use message::{Answer, Mode, Request};
pub(super) use process::in_child_process;
pub use process::{FETCH_COMMAND, fetch_child};
use select::Refs;
use session::Session;

use super::cache::{BareClone, Cache};
use super::error::{causes, one_line};
use super::objects::{Objects, object_id};
use super::tip::Release;
use super::{GitError, Tip};
use crate::model::names::{Reference, Transport};

/// Each download adds a pack, and gix cannot merge them: past this many, a fresh clone does.
pub(super) const MAX_PACKS: usize = 64;

const MAX_DOWNLOAD_BYTES: u64 = 1 << 30;

/// How many of our commits the server is told about. After a rewrite deeper than this, it sends all history again.
const MAX_COMMITS_OFFERED: usize = 256;

/// How many lower versions a tag is known to be newer than. Beyond them, only its history tells.
const MAX_SUPERSEDED: usize = 200;

const MAX_NAMES_CHARS: usize = 200;

/// Blocks for as long as the remote likes, so the daemon runs it only in a child process.
pub(super) fn perform(request: &Request) -> Result<Answer, GitError> {
    if request.remote.url.transport() == Transport::Local {
        return look_in_place(request).map_err(|error| match error {
            GitError::Damaged(detail) => damaged_source(&detail),
            error => error,
        });
    }
    let cache = Cache { folder: &request.folder, url: &request.remote.url };
    let _lock = cache.lock_and_sweep()?;
    let clone = match request.mode {
        Mode::Update => cache.current()?,
        Mode::Rebuild => cache.create_fresh()?,
    };
    let packs = clone.pack_count();
    let tips = session::with(&request.remote, |session| update(&clone, session, &request.wanted))?;
    let merge = match (&request.pull, tips.first()) {
        (Some(pull), Some(Ok(base))) => match pull::fetch_and_merge(&clone, &request.remote, &base.commit.id, pull) {
            Err(damage @ GitError::Damaged(_)) => return Err(damage),
            merge => Some(merge.map_err(|error| error.scrubbed(&scrubber(&request.remote)))),
        },
        _ => None,
    };
    // Only after a download, so that a clone that keeps failing is not tried at every poll.
    Ok(Answer { tips, merge, has_too_many_packs: clone.pack_count() > packs.max(MAX_PACKS) })
}

/// A local repository is not ours to rebuild.
pub(super) fn damaged_source(detail: &str) -> GitError {
    GitError::Unusable(format!(
        "the local repository is damaged or incomplete: {detail}; run `git fsck` in it, or clone it without `--filter`"
    ))
}

fn look_in_place(request: &Request) -> Result<Answer, GitError> {
    let objects = Objects::open_local(&request.remote.url)?;
    let refs = Refs::of_local(objects.repository()).map_err(|error| GitError::Damaged(causes(&error)))?;
    Ok(Answer { tips: resolve_all(&objects, &refs, &request.wanted)?, merge: None, has_too_many_packs: false })
}

fn update(
    clone: &BareClone,
    session: &mut Session,
    wanted: &[Reference],
) -> Result<Vec<Result<Tip, GitError>>, GitError> {
    let objects = &clone.objects;
    let refs = session.list_refs(wanted.iter().flat_map(Refs::prefixes).collect())?;
    let missing = missing(objects, &refs, wanted);
    if !missing.is_empty() {
        let history = objects.history(clone.tips.iter().copied());
        let offered = history.take(MAX_COMMITS_OFFERED).collect::<Result<Vec<_>, _>>()?;
        session.download(clone, &missing, &offered, MAX_DOWNLOAD_BYTES)?;
        let tips = missing.iter().filter_map(|id| objects.peel(*id).transpose());
        clone.record(tips.collect::<Result<_, _>>()?)?;
    }
    resolve_all(objects, &refs, wanted)
}

fn missing(objects: &Objects, refs: &Refs, wanted: &[Reference]) -> Vec<ObjectId> {
    let lacks = |id: &ObjectId| !objects.repository().has_object(id);
    let mut needed = Vec::new();
    for reference in wanted {
        match reference {
            // Never asked for by its id: a forge would also serve the commits of strangers' forks.
            Reference::Commit(id) if object_id(id).as_ref().is_some_and(lacks) => needed.extend(refs.all()),
            _ => needed.extend(refs.select(reference).into_iter().map(|(_, id)| id)),
        }
    }
    needed.sort_unstable();
    needed.dedup();
    needed.retain(lacks);
    needed
}

/// Damage fails the whole fetch, so that it is mended; any other fault belongs to its reference alone.
fn resolve_all(objects: &Objects, refs: &Refs, wanted: &[Reference]) -> Result<Vec<Result<Tip, GitError>>, GitError> {
    let outcomes = wanted.iter().map(|reference| match resolve(objects, refs, reference) {
        Err(damage @ GitError::Damaged(_)) => Err(damage),
        outcome => Ok(outcome),
    });
    outcomes.collect()
}

fn resolve(objects: &Objects, refs: &Refs, reference: &Reference) -> Result<Tip, GitError> {
    let selected = refs.select(reference);
    let Some(&(ref name, id)) = selected.first() else { return Err(absent(reference)) };
    if matches!(reference, Reference::Commit(_)) && objects.kind(id)? != Some(Kind::Commit) {
        return Err(absent(reference));
    }
    let commit = objects.peel(id)?;
    for (other_name, other) in &selected[1..] {
        if objects.peel(*other)? != commit {
            return Err(GitError::TiedVersions(one_line(&format!("tag {name} and tag {other_name}"), MAX_NAMES_CHARS)));
        }
    }
    let release = matches!(reference, Reference::Semver(_)).then(|| {
        let lower = refs.below(name).into_iter().take(MAX_SUPERSEDED);
        // Where the remote has not said what a tag points to, it is local or the tag is a commit itself.
        let commits = lower.map(|id| objects.peel(id).ok().flatten().unwrap_or(id));
        Release { tag: name.clone(), supersedes: commits.filter_map(|id| id.to_string().parse().ok()).collect() }
    });
    Ok(Tip { commit: objects.describe(commit.ok_or_else(|| GitError::NotACommit(reference.to_string()))?)?, release })
}

fn absent(reference: &Reference) -> GitError {
    GitError::NoSuchReference(match reference {
        Reference::Semver(range) => format!("tag that matches {range}"),
        Reference::Commit(_) => format!("{reference} on any branch or tag"),
        Reference::DefaultBranch | Reference::Branch(_) | Reference::Tag(_) => reference.to_string(),
    })
}
