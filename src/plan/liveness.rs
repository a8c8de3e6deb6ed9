//! Whether what is configured also runs, and is healthy. None of this makes a change.

use super::facts::{Application, AttemptOutcome};
use super::planner::Planner;
use super::resources::application::Subject;
use super::{Condition, Health, NoteKind, RunState, Symptom};

impl Planner<'_> {
    pub fn liveness(&mut self, subject: &Subject, found: &Application) {
        let health = self.health(subject, found);
        let is_asked = self.options.live || self.options.pending.contains_key(&subject.resource);
        let is_behind = is_asked && (self.settings_are_behind(subject) | self.branch_is_behind(subject, found));
        let is_behind = is_behind || self.plans_deployment(&subject.resource);
        self.plan.conditions.insert(subject.resource.clone(), Condition { health, is_behind });
    }

    fn health(&mut self, subject: &Subject, found: &Application) -> Health {
        let Subject { wanted, site, resource, .. } = subject;
        let mut symptoms =
            Vec::from_iter((found.status != RunState::Running).then(|| Symptom::Process(found.status.clone())));
        symptoms.extend(self.options.quarantine.failing.contains(resource).then_some(Symptom::FailedVerification));
        // Workers and other applications without a web site have no entry.
        if let Some(web) =
            self.consult(site, |facts| facts.web_sites(site)).and_then(|sites| sites.get(&*wanted.domain))
        {
            symptoms.extend((!web.enabled).then_some(Symptom::SiteDisabled));
            symptoms.extend((!web.tls && wanted.ssl != Some(false)).then_some(Symptom::NoCertificate));
            if web.edited_outside {
                self.note(
                    NoteKind::Warning,
                    resource,
                    "its site was edited outside Noust, so it may not serve what is configured",
                );
            }
        }
        // Health is of what runs now, and after a failed deployment that is the release before it.
        if let Some(attempt) = found.last_deployment.filter(|attempt| attempt.outcome != AttemptOutcome::Succeeded) {
            let message = format_args!("its last deployment ({}) did not succeed: see it in Noust", attempt.id);
            self.note(NoteKind::Warning, resource, message);
        }
        symptoms.iter().for_each(|symptom| self.note(NoteKind::Unhealthy, resource, symptom));
        symptoms.into_iter().next().map_or(Health::Healthy, Health::Unhealthy)
    }

    /// Notes all that is saved and not live. A variable that git does not name is not held against it, and nor
    /// is what waits for the next deployment: the health gate and the hooks only govern that deployment.
    fn settings_are_behind(&mut self, subject: &Subject) -> bool {
        let Subject { wanted, site, resource, .. } = subject;
        let Some(pending) = self.need(resource, |facts| facts.pending(site, &wanted.domain)) else { return false };
        let lists = [
            (&pending.restart, "a restart"),
            (&pending.rebuild, "a rebuild"),
            (&pending.next_deploy, "the next deployment"),
        ];
        for (keys, until) in lists.iter().filter(|(keys, _)| !keys.is_empty()) {
            let keys = Vec::from_iter(keys.iter().map(String::as_str)).join(", ");
            self.note(NoteKind::NotLive, resource, format_args!("saved, and not live until {until}: {keys}"));
        }
        let is_named = |name: &str| {
            let is_linked = wanted.databases.iter().any(|database| *database.variable() == *name);
            wanted.env.contains_key(name) || is_linked || self.sets_elsewhere(subject, name)
        };
        pending.restart.iter().chain(&pending.rebuild).any(|key| !pending.variables.contains(key) || is_named(key))
    }

    /// Notes a branch that is followed and not served. That counts only where git names the branch.
    fn branch_is_behind(&mut self, subject: &Subject, found: &Application) -> bool {
        let Some(branch) = found.branch.as_ref().filter(|_| subject.wanted.revision.is_none()) else { return false };
        let served = self.release(subject).and_then(|release| release.branch.as_ref());
        let Some(served) = served.filter(|served| *served != branch) else { return false };
        let is_named = subject.wanted.branch.is_some();
        let remedy = if is_named { String::new() } else { format!(": to stay on it, write `branch: {served}`") };
        let message = format_args!("follows {branch}, and serves {served} until the next deployment{remedy}");
        self.note(NoteKind::NotLive, &subject.resource, message);
        is_named
    }
}
