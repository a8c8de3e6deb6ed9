//! What people are told of a group: once for all of its servers.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::commit_status::waiting;
use super::news::CHANGES_LISTED;
use super::text::counted;
use super::{CommitStatus, Notice, NoticeEvent, NoticedChange, Phase};
use crate::model::names::{Commit, CommitId};
use crate::policy::rollout::{self, GroupStatus, Plans, Progress};
use crate::policy::target::{Commands, Status};

/// What people know of a group. Stored as it is serialised, so a field may be added but never renamed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToldOfGroup {
    stage: Option<(CommitId, rollout::Phase)>,
    /// The digest that they were asked to approve.
    approval: Option<String>,
    distrusted: Option<CommitId>,
    /// They were left with a failure, and have not heard of its end.
    is_troubled: bool,
}

impl ToldOfGroup {
    /// Gives the notices, and takes them as told.
    pub fn news(&mut self, status: &GroupStatus, commands: &Commands, now: DateTime<Utc>) -> Vec<Notice> {
        let Some(first) = status.members.first() else { return Vec::new() };
        let blank = Notice {
            event: NoticeEvent::Failed,
            target: status.group.name.clone(),
            server: first.identity.server.clone(),
            servers: Some(status.members.len()),
            at: now,
            commit: status.state.rollout.as_ref().map(|rollout| rollout.commit.clone()),
            reason: None,
            changes: Vec::new(),
            more_changes: 0,
            broken: None,
            command: None,
            since: None,
        };
        let mut notices = self.ending(status, &blank);
        notices.extend(self.distrust(status, &blank));
        notices.extend(self.approval(status, commands, &blank));
        notices
    }

    fn ending(&mut self, status: &GroupStatus, blank: &Notice) -> Vec<Notice> {
        let Some(rollout) = &status.state.rollout else { return Vec::new() };
        if self.stage.replace((rollout.commit.id.clone(), rollout.phase)) == self.stage {
            return Vec::new();
        }
        let has_failures = rollout.with(Progress::Failed).next().is_some();
        let events = match rollout.phase {
            rollout::Phase::Running | rollout::Phase::Withdrawn => return Vec::new(),
            rollout::Phase::Finished if !has_failures => [
                rollout.has_written.then_some(NoticeEvent::Applied),
                std::mem::take(&mut self.is_troubled).then_some(NoticeEvent::Recovered),
            ],
            rollout::Phase::Finished | rollout::Phase::Stopped => {
                self.is_troubled = true;
                [Some(NoticeEvent::Failed), None]
            }
        };
        let reason = Some(status.milestone(rollout));
        events.into_iter().flatten().map(|event| Notice { event, reason: reason.clone(), ..blank.clone() }).collect()
    }

    fn distrust(&mut self, status: &GroupStatus, blank: &Notice) -> Option<Notice> {
        let (problem, commit) = status.distrust()?;
        self.is_troubled = true;
        let is_new = self.distrusted.replace(commit.id.clone()) != self.distrusted;
        is_new.then(|| Notice { commit: Some(commit.clone()), reason: Some(problem.message.clone()), ..blank.clone() })
    }

    /// Nobody is asked until every server has planned, since each plan changes the digest.
    fn approval(&mut self, status: &GroupStatus, commands: &Commands, blank: &Notice) -> Option<Notice> {
        let is_in_flux = |member: &Status| member.is_overtaken() && member.silent_since.is_none();
        if !status.is_surveyed() || status.members.iter().any(is_in_flux) {
            return None;
        }
        if std::mem::replace(&mut self.approval, status.digest()) == self.approval {
            return None;
        }
        let Plans { mut plans, digest } = status.plans();
        plans.retain(|plan| plan.awaits_approval);
        let servers = counted(plans.iter().map(|plan| plan.members.len()).sum(), "server");
        let actions = || plans.iter().flat_map(|plan| &plan.actions);
        Some(Notice {
            event: NoticeEvent::Approval,
            reason: Some(format!("{} for {servers}", counted(plans.len(), "plan"))),
            changes: actions().take(CHANGES_LISTED).map(NoticedChange::from).collect(),
            more_changes: actions().count().saturating_sub(CHANGES_LISTED),
            command: Some(commands.line("approve", &[&digest?])),
            ..blank.clone()
        })
    }
}

impl CommitStatus {
    /// Of the commit before the rollout's, of that, and then of the newest if that is another.
    pub fn of_group(status: &GroupStatus) -> Vec<(CommitId, Self)> {
        if status.members.iter().all(|member| member.state.awaits_first_pass()) {
            return Vec::new();
        }
        let rollout = status.state.rollout.as_ref();
        let own = rollout.map(|rollout| {
            let verdict = match rollout.phase {
                rollout::Phase::Running => match status.course(rollout) {
                    (true, words) => waiting(&words),
                    (false, words) => Phase::Pending.because(format!("Rolling out: {words}")),
                },
                rollout::Phase::Finished => Self::of_members(status, &rollout.commit),
                rollout::Phase::Stopped => stopped(rollout.reason.as_deref().unwrap_or_default()),
                rollout::Phase::Withdrawn => waiting("git has taken it back"),
            };
            (rollout.commit.id.clone(), verdict)
        });
        let newest = status.fetched().filter(|newest| rollout.is_none_or(|rollout| rollout.commit != **newest));
        let newest = newest.and_then(|newest| {
            let mut holds = status.members.iter().filter(|member| member.state.fetched.as_ref() == Some(newest));
            let verdict = match status.distrust().filter(|(_, commit)| *commit == newest) {
                Some((problem, _)) => Phase::Failure.because(format!("Failed: {}", problem.in_public())),
                None if !status.group.applies => Self::of_members(status, newest),
                None => waiting(&holds.find_map(|member| member.state.waits().last())?.message),
            };
            Some((newest.id.clone(), verdict))
        });
        let mut news: Vec<_> = own.into_iter().chain(newest).collect();
        if let Some(earlier) =
            status.state.earlier.as_ref().filter(|earlier| news.iter().all(|(id, _)| *id != earlier.commit))
        {
            let verdict = earlier.failure.as_deref().map_or_else(|| live_on(status), stopped);
            news.insert(0, (earlier.commit.clone(), verdict));
        }
        news
    }

    /// A success only once it is live on every server. Until then, what the worst of the others says.
    fn of_members(status: &GroupStatus, commit: &Commit) -> Self {
        let others = status.members.iter().filter_map(|member| {
            let name = &member.identity.name;
            if status.state.progress_of(name) == Progress::Verified {
                return None;
            }
            let own = Self::of_target(member).into_iter().find(|(id, _)| *id == commit.id).map(|(_, own)| own);
            Some((name, own.unwrap_or_else(|| waiting("it does not have the commit"))))
        });
        let others: Vec<_> = others.filter(|(_, own)| own.phase != Phase::Success).collect();
        let (all, live) = (counted(status.members.len(), "server"), status.members.len() - others.len());
        match others.into_iter().min_by_key(|(_, own)| own.phase != Phase::Failure) {
            None => live_on(status),
            Some((name, own)) => own.phase.because(format!("Live on {live} of {all}. {name}: {}", own.description)),
        }
    }
}

fn live_on(status: &GroupStatus) -> CommitStatus {
    Phase::Success.because(format!("Live on {}", counted(status.members.len(), "server")))
}

fn stopped(reason: &str) -> CommitStatus {
    Phase::Failure.because(format!("Stopped: {reason}"))
}
