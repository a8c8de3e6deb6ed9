//! Whether each repository can be fetched, and has what its targets follow.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::forge::{GRANT_PERMISSION, remedy_for_app};
use super::report::{Area, Finding, Report};
use crate::adapters::git::{GitError, Mirror};
use crate::daemon::ResolvedConfig;
use crate::model::names::{CommitId, ConfigName, Reference};
use crate::reconcile::{ManifestSource, ResolvedTarget};

/// What a pass would read now.
pub enum Revision {
    Commit(CommitId),
    Directory,
}

/// Gives the revision of each target that has one.
pub async fn examine_all(resolved: &ResolvedConfig, report: &mut Report) -> BTreeMap<ConfigName, Revision> {
    let mut revisions = BTreeMap::new();
    for (name, repository) in &resolved.repositories {
        let targets: Vec<_> = resolved.targets.values().filter(|target| target.identity.repository == *name).collect();
        let code = resolved.config.followed_code(name);
        match &repository.source {
            _ if targets.is_empty() && code.is_empty() => {
                report.add(Area::Repository, name, Finding::skipped("no target uses it"))
            }
            ManifestSource::Git(mirror) => revisions.extend(fetch(name, mirror, &targets, &code, report).await),
            ManifestSource::Directory(root, _) => match root.read_dir() {
                Ok(_) => {
                    report.add(Area::Repository, name, Finding::ok(format!("{} can be read", root.display())));
                    revisions.extend(targets.iter().map(|target| (target.identity.name.clone(), Revision::Directory)));
                }
                Err(error) => {
                    let message = format!("cannot read {}: {error}", root.display());
                    let remedy =
                        "correct `directory`, and let the agent's user read it; the service cannot see /home or /root";
                    report.add(Area::Repository, name, Finding::failed(message, remedy));
                }
            },
        }
    }
    revisions
}

async fn fetch(
    name: &ConfigName,
    mirror: &Mirror,
    targets: &[&Arc<ResolvedTarget>],
    code: &[Reference],
    report: &mut Report,
) -> Vec<(ConfigName, Revision)> {
    let references: Vec<_> = targets.iter().map(|target| target.config.reference()).chain(code.to_vec()).collect();
    let heads = match mirror.fetch(&references).await {
        Ok(heads) => heads,
        Err(error) => {
            report.add(Area::Repository, name, Finding::failed(&error, remedy_for(&error)));
            return Vec::new();
        }
    };
    report.add(Area::Repository, name, Finding::ok("it can be fetched"));
    for (reference, head) in code.iter().zip(heads.iter().skip(targets.len())) {
        let finding = match head {
            Ok(commit) => Finding::ok(format!("{reference}, which an update follows, is at {}", commit.id.short())),
            Err(error) => Finding::warning(error.to_string(), "correct the update's `semver` or `branch`"),
        };
        report.add(Area::Repository, name, finding);
    }
    let mut revisions = Vec::new();
    for (ResolvedTarget { identity, .. }, head) in targets.iter().map(|target| &***target).zip(heads) {
        let finding = match &head {
            Ok(commit) => Finding::ok(format!("{} is at {} {}", identity.reference, commit.id.short(), commit.subject)),
            Err(error) => Finding::failed(error, "correct the target's `branch`, `tag`, `semver` or `commit`"),
        };
        report.add(Area::Commit, &identity.name, finding);
        revisions.extend(head.map(|commit| (identity.name.clone(), Revision::Commit(commit.id))));
    }
    revisions
}

fn remedy_for(error: &GitError) -> &'static str {
    match error {
        GitError::Denied(_) => "give the repository a `token`, or an `ssh_key`, that may read it",
        GitError::AppDenied(_) => GRANT_PERMISSION,
        GitError::SignIn(error) => remedy_for_app(error),
        GitError::HostKey(_) => "`ssh-keyscan HOST` prints the keys for `known_hosts`; compare them with the forge's",
        GitError::Disk(_) => "make room in the temporary folder, or set TMPDIR",
        _ => "try `git ls-remote` with its `url` on this host, as the agent's user",
    }
}
