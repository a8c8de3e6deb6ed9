//! What is news after a pass: only that which people have not been told yet.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Notice, NoticeEvent, NoticedChange};
use crate::plan::{ChangeView, NoteKind};
use crate::policy::gates::Reason;
use crate::policy::target::{Commands, Identity, Outcome, OutcomeStatus, ProblemKind, SyncState, TargetState, Work};
use crate::policy::verification::{Breakage, Recovery};

/// So that a full queue of notices stays small.
pub(super) const CHANGES_LISTED: usize = 20;
const MAX_TEXT_CHARS: usize = 500;

/// What people know of a target. Stored as it is serialised, so a field may be added but never renamed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    /// The fields whose drift still stands.
    drifts: BTreeSet<String>,
    /// The commit and what failed, but not the error, whose words may differ each time.
    failure: Option<String>,
    /// Without their logs.
    broken: Vec<Breakage>,
    approval: Option<String>,
    /// They were left with a failure or with drift, and have not heard of its end.
    is_troubled: bool,
    /// What the audit log holds from before this is explained already.
    explained_until: Option<DateTime<Utc>>,
}

pub struct PassFindings<'a> {
    pub identity: &'a Identity,
    pub commands: Commands<'a>,
    pub before: &'a TargetState,
    pub after: &'a TargetState,
    /// The changes that it found before it did anything.
    pub found: &'a [ChangeView],
    pub outcomes: &'a [Outcome],
    pub ended_at: DateTime<Utc>,
}

impl Told {
    /// Gives the notices, and takes them as told.
    pub fn news(&mut self, pass: &PassFindings) -> Vec<Notice> {
        let (drift, failed) = (self.drift(pass), self.failure(pass));
        let broken = self.breakages(pass);
        // A failure lists what was applied before it.
        let applied = pass.applied().filter(|_| failed.is_none() && broken.is_empty());
        let notices: Vec<_> = [drift, applied, failed]
            .into_iter()
            .flatten()
            .chain(broken)
            .chain(self.approval(pass))
            .chain(self.recovery(pass))
            .collect();
        if notices.iter().any(|notice| matches!(notice.event, NoticeEvent::Drift | NoticeEvent::Applied)) {
            self.explained_until = Some(pass.ended_at);
        }
        notices.into_iter().filter(|notice| !pass.leaves_to_group(notice)).collect()
    }

    fn drift(&mut self, pass: &PassFindings) -> Option<Notice> {
        let plan = pass.after.plan()?;
        let is_news =
            |change: &&ChangeView| drifted_fields(change).filter(|field| self.drifts.insert(field.clone())).count() > 0;
        let new: Vec<_> = pass.found.iter().chain(&plan.actions).filter(is_news).map(NoticedChange::from).collect();
        // Otherwise a drift that is gone may only be out of sight.
        if pass.after.problem.is_none() && plan.count(NoteKind::Unread) + plan.count(NoteKind::Busy) == 0 {
            self.drifts = plan.actions.iter().flat_map(drifted_fields).collect();
        }
        let since = self.explained_until.max(pass.before.checked_at);
        (!new.is_empty()).then(|| Notice { since, ..pass.notice(NoticeEvent::Drift, new) })
    }

    fn failure(&mut self, pass: &PassFindings) -> Option<Notice> {
        let (record, (state, reason)) = (pass.after, pass.after.sync_state());
        let problem = record.problem.as_ref().map(|problem| problem.kind);
        // Of the ways to be blind, this one alone never ends by itself.
        let has_failed =
            problem.is_some() || !record.failures.is_empty() || record.hold(Reason::NotConverging).is_some();
        if (state != SyncState::Failed || !has_failed) && problem != Some(ProblemKind::TokenRefused) {
            self.failure.take_if(|_| state != SyncState::Unknown && !has_failed);
            return None;
        }
        let commit = record.attempted().cloned();
        let words = commit.iter().map(|commit| commit.id.short()).chain(problem.map(ProblemKind::as_str));
        let failure = words
            .map(String::from)
            .chain(record.failures.keys().map(ToString::to_string))
            .collect::<Vec<_>>()
            .join(", ");
        let is_new = self.failure.replace(failure) != self.failure;
        let reason = reason.as_deref().map(bounded);
        is_new.then(|| Notice { commit, reason, ..pass.notice(NoticeEvent::Failed, pass.made()) })
    }

    /// A rollback that is under way is told of once it is written, so that the notice can say what was put back.
    fn breakages(&mut self, pass: &PassFindings) -> Vec<Notice> {
        let is_ripe = |breakage: &&Breakage| breakage.recovery != Recovery::GoingBack || pass.after.is_rollback_held();
        let standing: Vec<_> = pass.after.trials.breakages().filter(is_ripe).collect();
        let new = standing.iter().filter(|breakage| !self.broken.iter().any(|told| breakage.repeats(told)));
        let notices = new.map(|&breakage| Notice {
            commit: pass.after.planned.clone().filter(|commit| commit.id == breakage.commit),
            reason: Some(breakage.to_string()),
            broken: Some(breakage.clone().into()),
            ..pass.notice(NoticeEvent::Failed, Vec::new())
        });
        let notices = notices.collect();
        self.broken = standing.into_iter().map(|told| Breakage { log: Vec::new(), ..told.clone() }).collect();
        notices
    }

    fn approval(&mut self, pass: &PassFindings) -> Option<Notice> {
        let record = pass.after;
        // Nobody is asked by a pass that did not get as far as the gates, nor before the commit has passed the others.
        let comes_first = [Reason::After, Reason::Rewritten, Reason::Superseded, Reason::AnotherTarget];
        if record.problem.is_some() || comes_first.into_iter().any(|reason| record.hold(reason).is_some()) {
            return None;
        }
        let hold = record.holds.iter().find(|hold| matches!(hold.reason, Reason::Approval | Reason::FourEyes));
        let digest = record.awaiting.as_ref().map(|awaiting| &awaiting.digest);
        let request = digest.or(hold.map(|hold| &hold.message)).cloned();
        if std::mem::replace(&mut self.approval, request) == self.approval {
            return None;
        }
        let changes = record.awaiting.iter().flat_map(|awaiting| &awaiting.actions).map(NoticedChange::from);
        Some(Notice {
            reason: Some(bounded(&hold?.message)),
            command: digest.map(|digest| pass.commands.line("approve", &[digest])),
            ..pass.notice(NoticeEvent::Approval, changes.collect())
        })
    }

    fn recovery(&mut self, pass: &PassFindings) -> Option<Notice> {
        self.is_troubled |= self.failure.is_some() || !self.drifts.is_empty() || !self.broken.is_empty();
        let is_well = matches!(pass.after.state_of_plan().0, SyncState::InSync | SyncState::Unverified);
        (is_well && std::mem::take(&mut self.is_troubled)).then(|| pass.notice(NoticeEvent::Recovered, Vec::new()))
    }
}

impl PassFindings<'_> {
    /// A group tells once how a rollout went and what waits for approval. What is amiss with one server stays its own.
    fn leaves_to_group(&self, notice: &Notice) -> bool {
        let Some(part) = &self.after.rollout else { return false };
        let is_at_its_commit =
            part.seen.is_none() || part.seen.as_ref() == self.after.planned.as_ref().map(|own| &own.id);
        let is_stranded = notice.broken.as_ref().is_some_and(|broken| broken.recovery == Recovery::Failed);
        match notice.event {
            NoticeEvent::Drift => false,
            NoticeEvent::Approval => is_at_its_commit && notice.command.is_some(),
            NoticeEvent::Failed if self.after.has_problem(ProblemKind::Signature) => true,
            NoticeEvent::Failed if is_stranded || self.after.has_problem(ProblemKind::TokenRefused) => false,
            NoticeEvent::Applied | NoticeEvent::Failed | NoticeEvent::Recovered => part.is_covered,
        }
    }

    fn applied(&self) -> Option<Notice> {
        let made = self.made();
        (!made.is_empty()).then(|| self.notice(NoticeEvent::Applied, made))
    }

    fn made(&self) -> Vec<NoticedChange> {
        let made = self.outcomes.iter().filter(|outcome| outcome.status == OutcomeStatus::Applied);
        made.map(|outcome| NoticedChange::from(&outcome.work)).collect()
    }

    fn notice(&self, event: NoticeEvent, mut changes: Vec<NoticedChange>) -> Notice {
        let more_changes = changes.len().saturating_sub(CHANGES_LISTED);
        changes.truncate(CHANGES_LISTED);
        changes.shrink_to_fit();
        Notice {
            event,
            target: self.identity.name.clone(),
            server: self.identity.server.clone(),
            servers: None,
            at: self.ended_at,
            commit: self.after.planned.clone(),
            reason: None,
            changes,
            more_changes,
            broken: None,
            command: None,
            since: None,
        }
    }
}

impl From<&ChangeView> for NoticedChange {
    fn from(change: &ChangeView) -> Self {
        Self {
            kind: change.kind.to_string(),
            resource: change.target.clone(),
            node: change.server.clone(),
            summary: bounded(&change.summary),
            changed_by: Vec::new(),
        }
    }
}

impl From<&Work> for NoticedChange {
    fn from(work: &Work) -> Self {
        match work {
            Work::Change(change) => change.into(),
            Work::Named { kind, target, server } => Self {
                kind: kind.clone(),
                resource: target.clone(),
                node: server.clone(),
                summary: String::new(),
                changed_by: Vec::new(),
            },
        }
    }
}

fn drifted_fields(change: &ChangeView) -> impl Iterator<Item = String> {
    let drifted = change.fields.iter().filter(|field| field.drift);
    drifted.map(|field| format!("{} {} {}", change.kind, change.qualified_target(), field.field))
}

fn bounded(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).collect()
}
