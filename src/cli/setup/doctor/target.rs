//! The steps of a pass, up to its plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::Utc;

use super::report::{Area, Finding, Report};
use super::repository::Revision;
use super::server::remedy_for;
use crate::adapters::noust::Api;
use crate::adapters::secret_stores;
use crate::adapters::tasks::blocking;
use crate::cli::console::counted;
use crate::model::names::CommitId;
use crate::plan::{Desired, NoteKind, PlanView};
use crate::policy::target::ProblemKind;
use crate::reconcile::{Loader, ManifestSource, PlanOptions, ResolvedTarget, Session};

pub async fn examine(
    target: &Arc<ResolvedTarget>,
    revision: Option<&Revision>,
    server_is_readable: bool,
    report: &mut Report,
) {
    let desired = match revision {
        Some(Revision::Commit(id)) if is_trusted(target, id, report) => load(target, Some(id.clone()), report).await,
        Some(Revision::Directory) => load(target, None, report).await,
        _ => None,
    };
    let finding = match desired {
        None => Finding::skipped("it needs a trusted commit with a valid manifest and all of its secrets"),
        Some(_) if !server_is_readable => Finding::skipped("it needs a server that can be read"),
        Some(desired) => match session(target, desired).plan().await {
            Ok(plan) => judge(&plan.view(String::new()), target.config.applies()),
            Err(error) => Finding::failed(&error, remedy_for(&error)),
        },
    };
    report.add(Area::Plan, &target.identity.name, finding);
}

/// As in the daemon, a commit that is not trusted gets to read no secret.
fn is_trusted(target: &ResolvedTarget, commit: &CommitId, report: &mut Report) -> bool {
    let (ManifestSource::Git(mirror), Some(keys)) = (&target.source, &target.trusted_keys) else { return true };
    let signer = mirror.verify(commit, keys, Utc::now());
    let finding = match &signer {
        Ok(signer) => Finding::ok(format!("signed by {signer}")),
        Err(error) => {
            Finding::failed(error, "push a signed commit; if the forge signs merges, add its key to `signed_by`")
        }
    };
    report.add(Area::Signature, &target.identity.name, finding);
    signer.is_ok()
}

async fn load(target: &Arc<ResolvedTarget>, commit: Option<CommitId>, report: &mut Report) -> Option<Arc<Desired>> {
    let name = &target.identity.name;
    let loaded = blocking({
        let target = target.clone();
        move || Loader::new(&target, commit.as_ref()).desired(None)
    });
    let secrets = match loaded.await {
        Err(problem) if problem.kind != ProblemKind::Secret => {
            let remedy = "correct the target's `path`, or commit a manifest that `noust-agent validate` accepts";
            report.add(Area::Manifest, name, Finding::failed(problem.message, remedy));
            return None;
        }
        secrets => secrets,
    };
    report.add(Area::Manifest, name, Finding::ok(format!("{} is valid", target.config.path())));
    let finding = match secrets
        .as_ref()
        .map(|desired| (desired, secret_stores::require_all(&desired.manifest, &desired.values)))
    {
        Ok((desired, Ok(()))) => Finding::ok(format!("{} resolved", counted(desired.values.0.len(), "secret"))),
        Ok((_, Err(faults))) => {
            report.add(Area::Secrets, name, Finding::failed(faults, "bring the store back, or correct its address"));
            return None;
        }
        Err(problem) => Finding::failed(&problem.message, "provide each, and grant it in the target's `secrets`"),
    };
    report.add(Area::Secrets, name, finding);
    secrets.ok()
}

fn session(target: &ResolvedTarget, desired: Arc<Desired>) -> Session {
    let config = &target.config;
    let api = Api::new(target.client.clone(), desired.clone(), "noust-agent-doctor".into()).in_background(true);
    let (restart, deploy, prune) = (config.restart(), config.deploy(), config.prunes_declarations());
    Session::new(
        api,
        desired,
        PlanOptions { restart, deploy, prune, ignore: config.ignore.clone(), ..PlanOptions::default() },
    )
}

/// A difference is no failure: finding those is what the agent is for.
fn judge(plan: &PlanView, applies: bool) -> Finding {
    let notes = |kind| {
        let of_kind = plan.notes.iter().filter(|note| note.kind == kind);
        of_kind.map(|note| format!("\n{note}")).collect::<String>()
    };
    let (unread, blocked, unverified) =
        (notes(NoteKind::Unread), notes(NoteKind::Blocked), notes(NoteKind::Unverified));
    let lacks: BTreeSet<_> = plan.actions.iter().flat_map(|change| &change.token_lacks).map(String::as_str).collect();
    let changes = counted(plan.actions.len(), "change");
    if !unread.is_empty() {
        let remedy = "use a token that may read it, or mend the node that holds it";
        Finding::failed(format!("a part of the server cannot be read:{unread}"), remedy)
    } else if applies && !lacks.is_empty() {
        let lacks = Vec::from_iter(lacks).join(", ");
        Finding::failed(format!("{changes}, for which the token lacks {lacks}"), "use a token that has all of that")
    } else if !blocked.is_empty() {
        Finding::warning(format!("{changes}, and blocked:{blocked}"), "do as it says, or take it out of the manifest")
    } else if !unverified.is_empty() {
        let remedy = "to see a secret drift, use a token with apps.manage and sudo mode";
        Finding::warning(format!("{changes}, and not compared:{unverified}"), remedy)
    } else {
        Finding::ok(changes)
    }
}
