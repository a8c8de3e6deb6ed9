//! Plans, remembers what the plan found, and puts it before the gates.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::{Reconciler, ResolvedTarget, server_problem};
use crate::model::names::{ConfigName, Site};
use crate::model::secret::HashKey;
use crate::plan::{Change, Kind, NoteKind, Plan};
use crate::policy::gates::{self, Admitted, Approval, Controls, GateDecision, Hold, Insufficient, Reason, Situation};
use crate::policy::target::{Awaiting, Outcome, Problem, ProblemKind};
use crate::reconcile::Session;

impl Reconciler {
    /// Records all that differs, and gives what is to be done about it: with `heal: false`, that is less.
    pub(super) async fn survey(&mut self, session: &mut Session, outcomes: &[Outcome]) -> Result<Plan, Problem> {
        let mut whole = session.plan_healing(true).await.map_err(server_problem)?;
        let mut actionable =
            if session.wants.heal { None } else { Some(session.plan().await.map_err(server_problem)?) };
        for plan in actionable.iter_mut().chain([&mut whole]) {
            plan.block(&self.record.rejections);
        }
        session.settled = std::mem::take(&mut whole.settled);
        for (name, seen) in std::mem::take(&mut whole.schedules) {
            session.schedules.remove(&name);
            session.schedules.extend(seen.map(|seen| (name, seen)));
        }
        session.schedules.retain(|name, _| self.record.claims.contains(name));
        let plan = actionable.as_ref().unwrap_or(&whole);
        session.debts.retain(|debtor, _| {
            self.record.claims.contains(debtor) && !plan.paid.iter().any(|paid| paid.to_string() == *debtor)
        });

        let (now, record) = (Utc::now(), &mut self.record);
        let view = whole.view(digest(&session.digest_key(), record, &whole));
        let is_partial = whole.has(NoteKind::Unread) || whole.has(NoteKind::Busy);
        if !whole.has(NoteKind::Unread) {
            record.counts.clear();
        }
        for (kind, count) in &view.counts {
            record.counts.entry(*kind).and_modify(|kept| *kept = (*kept).max(*count)).or_insert(*count);
        }
        record.plan = Some(view);
        record.found = applications_found(session);
        record.debts.clone_from(&session.debts);
        record.schedules.clone_from(&session.schedules);
        record.due = plan.activations.iter().map(ToString::to_string).collect();
        record.token_expires_at =
            session.observation.lookup().token(&Site::HERE).known().and_then(|token| token.expires_at);
        for (step, failure) in
            plan.activations.iter().filter_map(|activation| Some((activation.to_string(), activation.failure?)))
        {
            if record.failures.get(&step).is_none_or(|known| known.retry_at.is_some()) {
                record.fail(&step, failure, None, now);
            }
        }
        if !is_partial {
            let open: BTreeSet<_> =
                plan.changes.iter().map(|change| change.step().to_string()).chain(record.due.iter().cloned()).collect();
            record.failures.retain(|step, _| open.contains(step));
            record.repeats.forget_stable(&whole, now);
            if open.is_empty() && !plan.has(NoteKind::Blocked) && self.commit_holds.is_empty() {
                record.applied.clone_from(&record.planned);
            }
        }
        self.track_drifts(&whole, is_partial, outcomes);
        Ok(actionable.unwrap_or(whole))
    }

    /// Keeps the approval if it names the plan as it is now.
    pub(super) fn take_approval(&mut self, approval: Approval, session: &Session, plan: &Plan) -> bool {
        let matches = approval.digest == digest(&session.digest_key(), &self.record, plan) && !plan.changes.is_empty();
        if matches {
            self.edit_controls(|controls| controls.approval = Some(approval));
        }
        matches
    }

    /// Records what is held, and gives what is not.
    pub(super) fn judge(
        &mut self,
        target: &ResolvedTarget,
        session: &Session,
        plan: &Plan,
    ) -> Result<Admitted, Problem> {
        let (now, digest) = (Utc::now(), digest(&session.digest_key(), &self.record, plan));
        let controls = self.edit_controls(|controls| {
            controls.drop_expired(now);
            controls.approval.take_if(|approval| approval.digest != digest);
        });
        (self.record.holds, self.record.awaiting) = Default::default();
        let verdict = self
            .verdict(target, plan, &controls, now)
            .map_err(|insufficient| ProblemKind::TokenLacks.because(insufficient))?;
        self.record.awaiting = verdict
            .wants_approval
            .then(|| Awaiting { digest, actions: plan.changes.iter().map(Change::view).collect() });

        // These are shown even with nothing to do: git is ahead of what the target may take.
        let pinned = controls.pin.filter(|pin| Some(&pin.commit) != self.record.fetched.as_ref());
        let pinned = pinned
            .map(|pin| Hold::new(Reason::Pinned, format!("pinned to {} {}", pin.commit.id.short(), pin.signature)));
        let conflicts =
            self.claimed_by_others(plan).into_iter().map(|(resource, other)| gates::conflict(&resource, &other));
        let jobs = plan.notes_of(NoteKind::Busy).map(|note| Hold::new(Reason::Job, note.to_string()));
        self.record.holds = verdict
            .holds
            .into_iter()
            .chain(self.commit_holds.iter().cloned())
            .chain(pinned)
            .chain(conflicts)
            .chain(jobs)
            .collect();
        Ok(verdict.admitted)
    }

    pub(super) fn verdict(
        &mut self,
        target: &ResolvedTarget,
        plan: &Plan,
        controls: &Controls,
        now: DateTime<Utc>,
    ) -> Result<GateDecision, Insufficient> {
        if plan.changes.is_empty() && plan.activations.is_empty() {
            return Ok(GateDecision::default());
        }
        let config = &target.config;
        let mut general = self.commit_holds.clone();
        general.extend(config.windows.as_ref().and_then(|windows| windows.hold(now)));
        if controls.pin != self.pin {
            general.push(Hold::new(Reason::Pinned, "the pin has just changed, so this is the plan of another commit"));
        }
        // Going back must not wait for staging to go back too.
        general.extend(if self.pin.as_ref().is_some_and(|pin| pin.goes_back) { None } else { self.hold_after(target) });
        let mut parked = self.record.parked(now);
        if !parked.is_empty() && !config.keep_going() {
            parked.extend(
                plan.changes
                    .iter()
                    .map(|change| change.step().to_string())
                    .chain(plan.activations.iter().map(ToString::to_string)),
            );
        }
        let situation = Situation {
            now,
            mode: config.apply(),
            approved: controls.approval.is_some(),
            fence: config.fence.as_deref(),
            consents_to_commands: config.consents_to_commands(),
            controls,
            repeats: &self.record.repeats,
            retry: config.retry(),
            general: &general,
            claimed_by_others: &self.claimed_by_others(plan),
            parked: &parked,
        };
        gates::unattended(plan, &situation)
    }

    /// A commit that was let through once stays so: trouble on staging must not stop production from healing.
    fn hold_after(&mut self, target: &ResolvedTarget) -> Option<Hold> {
        let after = target.config.after.as_ref()?;
        let planned = self.record.planned.as_ref().filter(|planned| Some(*planned) != self.record.applied.as_ref())?;
        if self.record.promoted.as_ref() == Some(&planned.id) {
            return None;
        }
        let earlier = self.services.registry.get(&after.target).map(|status| status.record).unwrap_or_default();
        let hold = earlier.soaks.hold(&after.target, &planned.id, after.r#for.0);
        if hold.is_none() {
            self.record.promoted = Some(planned.id.clone());
        }
        hold
    }

    /// Of what this target describes, and of what it would prune.
    fn claimed_by_others(&self, plan: &Plan) -> BTreeMap<String, ConfigName> {
        let pruned = plan.changes.iter().filter(|change| change.kind() == Kind::DeclarationPrune);
        let pruned: BTreeSet<_> = pruned.map(|change| change.resource.to_string()).collect();
        let mut claimed = BTreeMap::new();
        for other in self.services.registry.all() {
            let (name, theirs) = (&other.identity.name, &other.record.claims);
            if *name != self.name && other.record.server == self.record.server {
                let shared = self.record.claims.intersection(theirs).chain(pruned.intersection(theirs));
                claimed.extend(shared.map(|resource| (resource.clone(), name.clone())));
            }
        }
        claimed
    }
}

/// The manifest's applications that the server is known to have.
fn applications_found(session: &Session) -> BTreeSet<String> {
    let mut facts = session.observation.lookup();
    let found = session.desired.manifest.applications.iter().filter(|wanted| {
        facts.applications(&wanted.site()).known().is_some_and(|listed| listed.contains_key(&*wanted.domain))
    });
    found.map(|wanted| wanted.resource().to_string()).collect()
}

/// The plan's digest, bound to its commit: any new commit voids an approval.
fn digest(key: &HashKey, record: &crate::policy::target::TargetState, plan: &Plan) -> String {
    let commit = record.planned.as_ref().map(|commit| commit.id.to_string()).unwrap_or_default();
    key.start().add(&commit).add(&plan.digest(key)).hex()
}
