//! A server's drift, as a change to git.

use std::sync::Arc;

use super::{Draft, Request, WritebackError, draft};
use crate::adapters::noust::Api;
use crate::model::names::ResourceId;
use crate::plan::capture::{self, Capture};
use crate::plan::{About, NoteKind};
use crate::reconcile::{PlanOptions, Services, Session, TargetCell};

/// It reads the server by itself, since a pass keeps no value of a variable.
pub async fn capture(
    cell: &TargetCell,
    services: &Services,
    application: Option<&ResourceId>,
) -> Result<Draft, WritebackError> {
    let (target, unknown) = (cell.target(), WritebackError::Unknown);
    let loaded = cell.loaded().filter(|loaded| loaded.generation == target.generation);
    let loaded =
        loaded.ok_or_else(|| unknown(format!("{0} has no manifest: see `noust-agent status {0}`", cell.name)))?;
    if let Some(application) = application.filter(|application| !loaded.manifest.describes(application)) {
        return Err(WritebackError::NotAllowed(format!("the manifest of {} does not name {application}", cell.name)));
    }
    let managed = services.store.managed_fields(target.server.id.clone(), cell.name.clone()).await;
    let api = Api::new(target.client.clone(), loaded.manifest.clone(), String::new()).in_background(true);
    let options = PlanOptions { ignore: target.config.ignore.clone(), ..PlanOptions::default() };
    let mut session = Session::new(api, loaded.manifest.clone(), options);
    session.key = services.store.key.clone();
    session.managed = Arc::new(managed.map_err(|error| unknown(error.to_string()))?);
    session.ownership = target.ownership(&cell.state(), services);
    let plan = session.plan().await.map_err(|error| unknown(error.message))?;

    let is_asked =
        |about: &About| application.is_none_or(|asked| !matches!(about, About::Resource(other) if other != asked));
    let mut unseen = plan.notes_of(NoteKind::Unread).chain(plan.notes_of(NoteKind::Busy));
    if let Some(note) = unseen.find(|note| is_asked(&note.about)) {
        return Err(unknown(format!("not all drift can be seen just now: {note}")));
    }
    let captures = capture::of(&plan, &session.desired, &session.observation, application);
    let is_own = |capture: &Capture| {
        !capture.amendment.as_ref().is_ok_and(|one| session.ownership.yielded.contains(&one.spot.resource))
    };
    let requests = captures.into_iter().filter(is_own);
    let requests =
        requests.map(|Capture { subject, amendment }| Request { subject, amendment: amendment.map_err(String::from) });
    draft(cell, services, requests.collect(), Some(loaded.commit.id)).await
}
