//! Whether what is configured is also live and healthy. These are notes: none of them makes a change.

use super::NoteKind;
use super::facts::{Application, AttemptOutcome};
use super::planner::Planner;
use super::resources::application::Subject;

impl Planner<'_> {
    pub fn liveness(&mut self, subject: &Subject, found: &Application) {
        self.health_notes(subject, found);
        if self.options.live || self.options.debts.contains_key(&subject.resource.to_string()) {
            self.not_live_notes(subject, found);
        }
    }

    fn health_notes(&mut self, subject: &Subject, found: &Application) {
        let Subject { wanted, site, resource, .. } = subject;
        let mut unhealthy = Vec::new();
        match found.status.as_str() {
            "running" | "static" | "running_unmanaged" => {}
            "no_answer" => unhealthy.push("runs, but does not answer".into()),
            "failed" => unhealthy.push("has failed".into()),
            "unknown" => unhealthy.push("is in a state that the server cannot tell".into()),
            other => unhealthy.push(format!("is {other}")),
        }
        if let Some(attempt) = found.last_deployment.filter(|attempt| attempt.outcome != AttemptOutcome::Succeeded) {
            unhealthy.push(format!("its last deployment ({}) did not succeed: deploy it again in Noust", attempt.id));
        }
        // Workers and other applications without a web site have no entry.
        if let Some(web) =
            self.consult(site, |facts| facts.web_sites(site)).and_then(|sites| sites.get(&*wanted.domain))
        {
            if !web.enabled {
                unhealthy.push("its site is not enabled in the web server".into());
            }
            if !web.tls && wanted.ssl != Some(false) {
                unhealthy
                    .push("has no certificate and serves plain HTTP: issue one in Noust, or write `ssl: false`".into());
            }
            if web.edited_outside {
                self.note(
                    NoteKind::Warning,
                    resource,
                    "its site was edited outside Noust, so it may not serve what is configured",
                );
            }
        }
        unhealthy.into_iter().for_each(|message: String| self.note(NoteKind::Unhealthy, resource, message));
    }

    fn not_live_notes(&mut self, subject: &Subject, found: &Application) {
        let Subject { wanted, site, resource, .. } = subject;
        if let Some(pending) = self.need(resource, |facts| facts.pending(site, &wanted.domain)) {
            for (keys, until) in [
                (&pending.restart, "a restart"),
                (&pending.rebuild, "a rebuild"),
                (&pending.next_deploy, "the next deployment"),
            ] {
                if !keys.is_empty() {
                    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
                    self.note(
                        NoteKind::NotLive,
                        resource,
                        format_args!("saved, and not live until {until}: {}", keys.join(", ")),
                    );
                }
            }
        }
        if let Some(branch) = &found.branch
            && let Some(live) = self.release(subject).and_then(|release| release.branch.as_ref())
            && live != branch
        {
            let remedy = if wanted.branch.is_none() {
                format!(": to stay on it, write `branch: {live}`")
            } else {
                String::new()
            };
            self.note(
                NoteKind::NotLive,
                resource,
                format_args!("follows {branch}, and serves {live} until the next deployment{remedy}"),
            );
        }
    }
}
