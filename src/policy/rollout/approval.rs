//! One approval for many plans. It is one for each member's own digest, so it covers no plan that was not shown.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::member::Member;
use super::{Phase, RolloutState};
use crate::model::names::ConfigName;
use crate::plan::ChangeView;
use crate::policy::gates::{Approval, Attribution};
use crate::policy::target::Status;

/// Of each member's plan.
type Digests = BTreeMap<ConfigName, String>;

/// What a member would do for the rollout's commit.
pub(super) struct Intent<'a> {
    pub member: &'a ConfigName,
    pub actions: &'a [ChangeView],
    /// Its digest, if it waits for an approval that it has not been given.
    pub awaiting: Option<&'a str>,
}

impl RolloutState {
    /// Approves the plans that wait or were rejected, if the digest of them all begins so. Gives that digest.
    pub fn approve(&mut self, statuses: &[Status], prefix: &str, attribution: &Attribution) -> Option<String> {
        let rejected = self.rollout.as_ref().map(|rollout| rollout.rejected.clone()).unwrap_or_default();
        let (whole, plans) = match named(rejected, prefix) {
            Some(rejected) => self.retry(attribution.at).then_some(rejected)?,
            None => self.waiting_plans(statuses, prefix)?,
        };
        let approve = |(member, digest)| (member, Approval { attribution: attribution.clone(), digest });
        self.approvals.extend(plans.into_iter().map(approve));
        Some(whole)
    }

    /// Stops the rollout in progress, if the digest of the plans that wait begins so. Gives that digest.
    pub fn reject_plans(&mut self, statuses: &[Status], prefix: &str, attribution: &Attribution) -> Option<String> {
        let (whole, plans) = self.waiting_plans(statuses, prefix).filter(|_| self.running().is_some())?;
        self.reject(attribution);
        self.rollout.as_mut()?.rejected = plans;
        Some(whole)
    }

    /// The digest of them all, if it begins so, and that of each.
    pub fn waiting_plans(&self, statuses: &[Status], prefix: &str) -> Option<(String, Digests)> {
        named(digests(&self.intents(statuses)), prefix)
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

/// `None` if nothing waits.
pub(super) fn digest_of(intents: &[Intent]) -> Option<String> {
    named(digests(intents), "").map(|(whole, _)| whole)
}

fn digests(intents: &[Intent]) -> Digests {
    intents.iter().filter_map(|intent| Some((intent.member.clone(), intent.awaiting?.into()))).collect()
}

/// With the digest of them all, if that begins so. Their own are keyed, so it tells nothing of a secret either.
fn named(plans: Digests, prefix: &str) -> Option<(String, Digests)> {
    let text: String = plans.iter().map(|(member, digest)| format!("{member} {digest}\n")).collect();
    let whole = hex::encode(Sha256::digest(text));
    (!plans.is_empty() && whole.starts_with(prefix)).then_some((whole, plans))
}
