//! Revisions on their way into a target's files.

use std::collections::BTreeMap;

use super::{Draft, Request, WritebackError, draft, expansion_at};
use crate::adapters::tasks::blocking;
use crate::documents::compose::amend::{Amendment, Spot, Wanted};
use crate::model::names::ResourceId;
use crate::plan::counterparts::{counterparts, rival};
use crate::plan::{Health, REVISION};
use crate::policy::target::{Configured, Status};
use crate::reconcile::cell::Loaded;
use crate::reconcile::{Services, TargetCell};

/// Each is an application, its revision, and the tag that names that.
pub async fn revise(
    cell: &TargetCell,
    services: &Services,
    revisions: Vec<(ResourceId, String, Option<String>)>,
) -> Result<Draft, WritebackError> {
    let requests =
        revisions.into_iter().map(|(application, name, tag)| request(&application, Ok(Wanted::Revision { name, tag })));
    draft(cell, services, requests.collect(), None).await
}

/// The revisions that are verified on `from`, in the files of `to`. `application` may be of either.
pub async fn promote(
    from: &TargetCell,
    to: &TargetCell,
    services: &Services,
    application: Option<&ResourceId>,
) -> Result<Draft, WritebackError> {
    let (status, later, target) = (from.status(), manifest_of(to)?, from.target());
    let is_current = status.state.current_plan().is_some() && status.silent_since.is_none();
    let Some(commit) = status.state.planned.clone().filter(|_| is_current).map(|planned| planned.id) else {
        return Err(WritebackError::Unknown(format!(
            "what runs on {0} is not known: see `noust-agent status {0}`",
            from.name
        )));
    };
    // From git, since another agent may hold `from`.
    let read = move || {
        let (expansion, files) = (expansion_at(&target, &commit)?, target.source.tree(Some(&commit)));
        let tested =
            files.compose(target.config.path(), &target.choices()).map_err(|problem| problem.message)?.manifest;
        let revision = |application: ResourceId| {
            let spot = spot_of(&application);
            Some((application, (expansion.text_at(&spot)?.trim().to_owned(), expansion.tag_of(&spot, &files))))
        };
        let revisions = BTreeMap::from_iter(tested.applications.iter().map(|one| one.resource()).filter_map(revision));
        Ok((tested, revisions))
    };
    let (tested, revisions) = services.local_work.pass(1, blocking(read)).await.map_err(WritebackError::Unknown)?;

    let mut requests = Vec::new();
    for wanted in later.manifest.manifest.applications.iter() {
        let (own, sources) = (wanted.resource(), counterparts(wanted, &tested));
        let is_asked = application.is_none_or(|asked| own == *asked || sources.contains(asked));
        let Some((name, tag)) = sources.iter().find_map(|source| revisions.get(source)).filter(|_| is_asked).cloned()
        else {
            continue;
        };
        let contest = rival(wanted, &later.manifest.manifest, &tested).map(|rival| {
            format!("only its source pairs it, and {rival} has the same counterpart: give each application an `id`")
        });
        let obstacle = contest.or_else(|| {
            sources.iter().find_map(|source| match revisions.get(source) {
                Some((other, _)) if *other == name => ignored(from, source).or_else(|| unproved(&status, source)),
                _ => {
                    Some(format!("several applications of {} have its source: give each pair the same `id`", from.name))
                }
            })
        });
        requests.push(request(&own, obstacle.map_or(Ok(Wanted::Revision { name, tag }), Err)));
    }
    if requests.is_empty() {
        let which = application.map_or("any application".into(), ToString::to_string);
        return Err(WritebackError::NotAllowed(format!(
            "{} has no `revision` for {which} of {}: applications are paired by `id`, domain or source",
            from.name, to.name
        )));
    }
    draft(to, services, requests, None).await
}

fn manifest_of(cell: &TargetCell) -> Result<Loaded, WritebackError> {
    cell.loaded()
        .ok_or_else(|| WritebackError::Unknown(format!("{0} has no manifest: see `noust-agent status {0}`", cell.name)))
}

/// Why the application is not known to run well with what git says of it.
fn unproved(status: &Status, application: &ResourceId) -> Option<String> {
    let (_, standing) = status.state.standings().find(|(own, _)| *own == application)?;
    let why = match status.state.trials.get(application) {
        Some(trial) if trial.breakage.is_some() => "has failed its verification",
        Some(trial) if trial.is_due => "is still being verified",
        _ if !matches!(standing.configured, Configured::Yes | Configured::Unverified) => "is not as git says",
        _ if standing.live != Some(true) || status.state.pending.contains_key(application) => {
            "does not run what git says yet"
        }
        _ if standing.health != Health::Healthy => "is not known to be healthy",
        _ => return None,
    };
    Some(format!("on {}, {application} {why}", status.identity.name))
}

/// Such a revision is never compared, so its application is as git says whatever it runs.
fn ignored(cell: &TargetCell, application: &ResourceId) -> Option<String> {
    let is_ignored = cell.target().config.ignore.iter().any(|rule| rule.covers(application, REVISION));
    is_ignored.then(|| format!("{} ignores the revision of {application}, so it may never have run", cell.name))
}

fn request(application: &ResourceId, wanted: Result<Wanted, String>) -> Request {
    let amendment = wanted.map(|wanted| Amendment { spot: spot_of(application), wanted });
    Request { subject: format!("revision of {application}"), amendment }
}

fn spot_of(application: &ResourceId) -> Spot {
    Spot { resource: application.clone(), is_declared: false, keys: vec!["revision".into()] }
}
