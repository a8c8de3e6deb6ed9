//! A group as one thing, for `status`, the page, the metrics and the messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::approval::{Intent, digest_of};
use super::member::Member;
use super::state::Rollout;
use super::{Group, Phase, Progress, RolloutState};
use crate::model::names::{Commit, ConfigName};
use crate::plan::ChangeView;
use crate::policy::gates::{ApplyMode, Attribution};
use crate::policy::target::{Problem, ProblemKind, Status, SyncState};

const NAMES_LISTED: usize = 5;

/// How a group stands at this moment.
pub struct GroupStatus {
    pub group: Arc<Group>,
    /// Empty until it has been read from the store.
    pub state: Arc<RolloutState>,
    pub members: Vec<Status>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GroupView {
    pub name: ConfigName,
    pub repository: ConfigName,
    pub reference: String,
    pub apply: ApplyMode,
    pub state: SyncState,
    pub reason: Option<String>,
    /// Whether every member is live on the newest commit.
    pub live: bool,
    pub fetched: Option<Commit>,
    /// The one in progress, or else the last.
    pub rollout: Option<RolloutView>,
    pub members: Vec<MemberView>,
    #[serde(flatten)]
    pub plans: Plans,
    /// Of an approval that is not used up.
    pub approved: Option<Attribution>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RolloutView {
    pub commit: Commit,
    pub phase: Phase,
    pub started_at: DateTime<Utc>,
    /// Counted from 1.
    pub wave: usize,
    /// How many members have the commit by the end of each.
    pub waves: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemberView {
    pub name: ConfigName,
    pub state: SyncState,
    /// The wave in which it got its turn.
    pub wave: Option<usize>,
    /// As of the end of the rollout, once that has come.
    pub progress: Option<Progress>,
    pub reason: Option<String>,
}

/// What the members have still to do for the rollout's commit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plans {
    pub plans: Vec<FoldedPlan>,
    /// Approves all of them that wait.
    pub digest: Option<String>,
}

/// The plans of several members that read alike. Hidden values may differ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FoldedPlan {
    pub members: Vec<ConfigName>,
    pub actions: Vec<ChangeView>,
    pub awaits_approval: bool,
}

impl GroupStatus {
    /// `None` for a group without members, which only a reload leaves, and only for a moment.
    pub fn view(&self) -> Option<GroupView> {
        let (identity, (state, reason)) = (&self.members.first()?.identity, self.sync_state());
        let waves = self.group.waves();
        Some(GroupView {
            name: self.group.name.clone(),
            repository: identity.repository.clone(),
            reference: identity.reference.clone(),
            apply: identity.apply,
            state,
            reason,
            live: self.is_live(),
            fetched: self.fetched().cloned(),
            rollout: self.state.rollout.as_ref().map(|rollout| RolloutView {
                commit: rollout.commit.clone(),
                phase: rollout.phase,
                started_at: rollout.started_at,
                wave: waves.len().min(rollout.wave + 1),
                waves,
            }),
            members: self.members.iter().map(|status| self.member(status)).collect(),
            plans: self.plans(),
            approved: self.state.approvals.values().next().map(|approval| approval.attribution.clone()),
        })
    }

    pub fn fetched(&self) -> Option<&Commit> {
        let known = || self.members.iter().find_map(|status| status.state.fetched.as_ref());
        self.members.iter().find_map(|status| Member(status).head()).or_else(known)
    }

    /// Why the newest commit is not trusted, with that commit.
    pub fn distrust(&self) -> Option<(&Problem, &Commit)> {
        let refuser = self.members.iter().find(|status| status.state.has_problem(ProblemKind::Signature))?;
        refuser.state.problem.as_ref().zip(refuser.state.fetched.as_ref())
    }

    pub fn is_live(&self) -> bool {
        let is_live = |status: &Status| status.liveness().is_live() && status.state.planned == status.state.fetched;
        self.state.rollout.as_ref().is_none_or(|rollout| rollout.phase == Phase::Finished)
            && self.members.iter().all(is_live)
    }

    /// That of a rollout in progress or stopped. Otherwise that of the worst member.
    pub fn sync_state(&self) -> (SyncState, Option<String>) {
        match &self.state.rollout {
            Some(rollout) if rollout.phase == Phase::Stopped => {
                let (commit, why) = (rollout.commit.id.short(), rollout.reason.as_deref().unwrap_or_default());
                (SyncState::Failed, Some(format!("the rollout of {commit} has stopped: {why}")))
            }
            Some(rollout) if rollout.phase == Phase::Running && self.distrust().is_none() => {
                let (is_waiting, words) = self.course(rollout);
                (if is_waiting { SyncState::Waiting } else { SyncState::Applying }, Some(words))
            }
            _ => {
                let states = self.members.iter().map(|status| (status.sync_state(), &status.identity.name));
                let worst = states
                    .min_by_key(|((state, _), _)| (*state == SyncState::Applying, *state == SyncState::InSync, *state));
                worst.map_or((SyncState::Unknown, None), |((state, reason), name)| {
                    (state, reason.map(|reason| format!("{name}: {reason}")))
                })
            }
        }
    }

    /// Whether the rollout waits for something other than the agent, and how it stands, fit for a repository's readers.
    pub fn course(&self, rollout: &Rollout) -> (bool, String) {
        let (waves, verified) = (self.group.waves().len(), rollout.with(Progress::Verified).count());
        let wave = format!("wave {} of {waves}", waves.min(rollout.wave + 1));
        match rollout.with(Progress::Troubled).chain(rollout.with(Progress::Held)).next() {
            Some((name, place)) => (true, format!("{wave}: {name}: {}", place.reason.as_deref().unwrap_or_default())),
            None if rollout.is_short => (true, format!("{wave} needs a server that is down, suspended or pinned")),
            None => (false, format!("{wave}, verified on {verified} of {} servers", self.members.len())),
        }
    }

    /// What has just happened, if the rollout has begun a wave or has ended.
    pub fn milestone(&self, rollout: &Rollout) -> String {
        let wave = format!("wave {} of {}", rollout.wave + 1, self.group.waves().len());
        let why = rollout.reason.as_deref().unwrap_or_default();
        match rollout.phase {
            Phase::Running => format!("{wave} begins"),
            Phase::Stopped => format!("the rollout has stopped in {wave}: {why}"),
            Phase::Withdrawn => format!("the rollout is withdrawn in {wave}: {why}"),
            Phase::Finished => {
                let (verified, all) = (rollout.with(Progress::Verified).count(), self.members.len());
                let failures = rollout.failures().map(|failures| format!("; {failures}")).unwrap_or_default();
                format!("the rollout has finished, verified on {verified} of {all} servers{failures}")
            }
        }
    }

    /// Whether each member that can has planned the commit, so that the digest will stay.
    pub fn is_surveyed(&self) -> bool {
        let commit = self.state.running().map(|rollout| &rollout.commit);
        self.members.iter().all(|status| {
            let (member, state) = (Member(status), &status.state);
            let has_planned = |commit: &Commit| {
                member.absence(&commit.id).is_some()
                    || member.part_in(Some(&commit.id)).is_some_and(|part| {
                        part.forecast.is_some() || state.planned.as_ref() == Some(commit) || state.problem.is_some()
                    })
            };
            !member.is_unseen() && commit.is_none_or(has_planned)
        })
    }

    pub fn digest(&self) -> Option<String> {
        digest_of(&self.state.intents(&self.members))
    }

    pub fn plans(&self) -> Plans {
        let intents = self.state.intents(&self.members);
        let (mut plans, mut places) = (Vec::new(), BTreeMap::new());
        for Intent { member, actions, awaiting } in &intents {
            let awaits_approval = awaiting.is_some();
            let place = *places.entry((serde_json::json!(actions).to_string(), awaits_approval)).or_insert(plans.len());
            if place == plans.len() {
                plans.push(FoldedPlan { members: Vec::new(), actions: actions.to_vec(), awaits_approval });
            }
            plans[place].members.push((*member).clone());
        }
        Plans { plans, digest: digest_of(&intents) }
    }

    fn member(&self, status: &Status) -> MemberView {
        let (name, (state, own_reason)) = (&status.identity.name, status.sync_state());
        let rollout = self.state.rollout.as_ref();
        let place = rollout.and_then(|rollout| rollout.reached.get(name));
        let of_the_rollout = rollout.filter(|rollout| rollout.phase != Phase::Finished).and_then(|rollout| {
            let (member, commit) = (Member(status), &rollout.commit.id);
            let fault = || member.part_in(Some(commit))?.forecast.as_ref()?.fault.clone();
            place.map_or_else(|| member.absence(commit).or_else(fault), |place| place.reason.clone())
        });
        // Its own words are newer: a rollback that was under way has ended since.
        let reason = match state {
            SyncState::Failed | SyncState::Unknown => own_reason,
            _ => of_the_rollout.or(own_reason).or_else(|| Some(status.liveness().obstacle()?.reason.clone())),
        };
        MemberView {
            name: name.clone(),
            state,
            wave: place.map(|place| place.wave + 1),
            progress: rollout.map(|_| self.state.progress_of(name)),
            reason,
        }
    }
}

/// The first few of the names, and how many more there are.
pub fn some_of<'a>(names: impl IntoIterator<Item = &'a ConfigName>) -> String {
    let mut names = names.into_iter();
    let first = names.by_ref().take(NAMES_LISTED).map(|name| &**name).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
