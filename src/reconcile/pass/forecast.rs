//! A member that waits for its turn plans the rollout's commit too, so that one approval can cover all the plans.
//!
//! Nothing is remembered of that plan but how it reads: no field is managed for it, and no trial hears of it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::manifest_cache::ManifestCache;
use super::{Context, StateWriter, server_problem};
use crate::adapters::noust::Api;
use crate::model::names::CommitId;
use crate::plan::{Change, Screen, Values};
use crate::policy::gates;
use crate::policy::rollout::{Access, Forecast};
use crate::policy::target::{Problem, TargetEvent, Trigger};
use crate::reconcile::Session;

/// These tell of nothing that could change a plan.
const IDLE: [Trigger; 4] = [Trigger::Poll, Trigger::Timer, Trigger::Peer, Trigger::Rollout];

/// `own` is the session of the pass, which has planned the member's own commit. With a `screen`, it gives the values
/// of a forecast that takes an approval.
pub async fn refresh(
    context: &Context,
    state: &mut StateWriter,
    own: &Session,
    triggers: &BTreeSet<Trigger>,
    screen: Option<&Screen>,
) -> Option<Values> {
    let (part, known) = (state.rollout.as_ref()?, context.rollout()?);
    let awaited = known.turn_of(&context.cell.name).filter(|turn| {
        turn.access == Access::NotYet
            && part.seen.as_ref() == Some(&turn.commit.id)
            && state.planned.as_ref() != Some(turn.commit)
            && !part.is_ahead
            && context.cell.controls().pin.is_none()
    });
    let is_fresh = part.forecast.as_ref().is_some_and(|forecast| forecast.fault.is_none())
        && triggers.iter().all(|trigger| IDLE.contains(trigger));
    let (forecast, values) = match awaited.map(|turn| &turn.commit.id) {
        Some(_) if is_fresh && screen.is_none() => return None,
        Some(commit) => match plan(context, state, own, commit, screen).await {
            Ok((forecast, values)) => (Some(forecast), values),
            Err(problem) => {
                let fault = Some(format!("{} cannot be planned: {}", commit.short(), problem.in_public()));
                (Some(Forecast { fault, ..Forecast::default() }), None)
            }
        },
        None => (None, None),
    };
    state.apply(TargetEvent::Foreseen(forecast.map(Arc::new)));
    values
}

async fn plan(
    context: &Context,
    state: &StateWriter,
    own: &Session,
    commit: &CommitId,
    screen: Option<&Screen>,
) -> Result<(Forecast, Option<Values>), Problem> {
    let (desired, _) = ManifestCache::default().load(context, commit, None, Instant::now()).await?;
    let places = desired.claims.len();
    let mut session = Session {
        key: own.key.clone(),
        observation: own.observation.clone(),
        managed: state.managed(),
        ownership: own.ownership.clone(),
        pending: state.pending.clone(),
        schedules: state.schedules.clone(),
        ..Session::new(Api::reading(context.target.client.clone()).in_background(true), desired, own.options.clone())
    };
    let plan = context.services.planning.pass(places, session.plan()).await.map_err(server_problem)?;
    let unseen = plan.changes.iter().filter(|change| change.replaces_the_unseen());
    let forecast = Forecast {
        actions: plan.changes.iter().map(Change::view).collect(),
        awaiting: gates::takes_approval(&plan, &context.target.policy()).then(|| plan.digest(&session.digest_key())),
        unseen: unseen.map(|change| change.resource.clone()).collect(),
        fault: None,
    };
    let asked = forecast.awaiting.clone().zip(screen);
    Ok((forecast, asked.map(|(digest, screen)| Values { digest, fields: session.values(&plan, screen) })))
}
