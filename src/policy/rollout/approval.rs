//! One approval for many plans. It is one for each member's own digest, so it covers no plan that was not shown.

use sha2::{Digest, Sha256};

use super::member::Member;
use super::{Phase, RolloutState};
use crate::model::names::ConfigName;
use crate::plan::ChangeView;
use crate::policy::gates::{Approval, Attribution};
use crate::policy::target::Status;

/// What a member would do for the rollout's commit.
pub(super) struct Intent<'a> {
    pub member: &'a ConfigName,
    pub actions: &'a [ChangeView],
    /// Its digest, if it waits for an approval that it has not been given.
    pub awaiting: Option<&'a str>,
}

impl RolloutState {
    /// Approves the plans that wait, if the digest of them all begins so. Gives that digest.
    pub fn approve(&mut self, statuses: &[Status], prefix: &str, attribution: &Attribution) -> Option<String> {
        let intents = self.intents(statuses);
        let whole = digest_of(&intents).filter(|digest| digest.starts_with(prefix))?;
        for Intent { member, awaiting, .. } in intents {
            let approval = awaiting.map(|digest| Approval { attribution: attribution.clone(), digest: digest.into() });
            self.approvals.extend(approval.map(|approval| (member.clone(), approval)));
        }
        Some(whole)
    }

    pub(super) fn drop_spent_approvals(&mut self, statuses: &[Status]) {
        for Status { identity, controls, .. } in statuses {
            let given = self.approvals.get(&identity.name);
            if given.is_some() && controls.adopted.as_ref() == given && controls.approval.as_ref() != given {
                self.approvals.remove(&identity.name);
            }
        }
    }

    /// Of the members that have a plan of the commit. Without a rollout, that is whichever commit they follow.
    pub(super) fn intents<'a>(&self, statuses: &'a [Status]) -> Vec<Intent<'a>> {
        statuses.iter().filter_map(|status| self.intent(status)).filter(|intent| !intent.actions.is_empty()).collect()
    }

    pub(super) fn intent<'a>(&self, status: &'a Status) -> Option<Intent<'a>> {
        let (state, member) = (&status.state, &status.identity.name);
        let part = self.rollout.as_ref().and_then(|rollout| Member(status).part_in(Some(&rollout.commit.id)));
        let is_at_it = self.rollout.as_ref().is_none_or(|rollout| state.planned.as_ref() == Some(&rollout.commit));
        let (actions, awaiting) = if is_at_it {
            let plan = state.current_plan().filter(|_| status.applying.is_none())?;
            match state.awaiting.as_ref().filter(|_| part.is_some()) {
                Some(awaiting) => (&awaiting.actions, Some(&*awaiting.digest)),
                None => (&plan.view.actions, None),
            }
        } else {
            let forecast = part?.forecast.as_ref().filter(|_| self.running().is_some())?;
            (&forecast.actions, forecast.awaiting.as_deref())
        };
        let may_write = self.rollout.as_ref().is_some_and(|rollout| {
            matches!(rollout.phase, Phase::Running | Phase::Finished) || state.has_taken(&rollout.commit.id)
        });
        let given = self.approvals.get(member).into_iter().chain(&status.controls.approval);
        let is_open = |digest: &&str| may_write && given.clone().all(|approval| approval.digest != *digest);
        Some(Intent { member, actions, awaiting: awaiting.filter(is_open) })
    }
}

/// `None` if nothing waits. The members' own digests are keyed, so this one tells nothing of a secret either.
pub(super) fn digest_of(intents: &[Intent]) -> Option<String> {
    let lines = intents.iter().filter_map(|intent| Some(format!("{} {}\n", intent.member, intent.awaiting?)));
    let text: String = lines.collect();
    (!text.is_empty()).then(|| hex::encode(Sha256::digest(text)))
}
