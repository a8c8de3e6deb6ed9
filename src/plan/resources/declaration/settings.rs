//! The health check and the limits. The server replaces each whole, so the rest of it is sent too.

use serde_json::json;

use crate::documents::yaml::{Int, Setting};
use crate::plan::facts::{Application, HealthGate, Limits};
use crate::plan::planner::{Comparison, Planner};
use crate::plan::resources::application::Subject;
use crate::plan::{Kind, NoteKind, Write};

impl Planner<'_> {
    /// Builds on what the manifest's own changes leave, and so comes after them.
    pub fn declared_settings(&mut self, subject: &Subject, found: &Application) {
        let Some(declaration) = self.declaration_of(subject) else { return };
        let (mut gate, mut limits) = (found.gate.clone(), found.limits.clone());
        for change in self.plan.changes.iter().rev().take_while(|change| change.resource == subject.resource) {
            match &change.write {
                Write::Health(planned, _) => gate = planned.clone(),
                Write::Limits(planned) => limits = planned.clone(),
                _ => {}
            }
        }

        let mut comparison = subject.compare();
        self.overlay_declared_health(subject, &mut comparison, &mut gate);
        if self.takes_settings(subject, found, &comparison, "health") {
            let (document, after) = (json!({ "app": { "health": gate } }), vec![subject.step(Kind::AppHealth)]);
            self.declare(subject, comparison, Kind::DeclarationHealth, &document, after);
        }
        let mut comparison = subject.compare();
        if self.overlay_declared_limits(subject, &mut comparison, &mut limits)
            && self.takes_settings(subject, found, &comparison, "limits")
        {
            let (document, after) = (json!({ "app": { "limits": limits } }), vec![subject.step(Kind::AppLimits)]);
            self.declare(subject, comparison, Kind::DeclarationLimits, &document, after);
        }

        if let Some(port) = declaration.port().map(|port| port.get()).filter(|port| Some(*port) != found.port)
            && !self.is_ignored(&subject.resource, "port")
        {
            let message = format_args!("its declaration names port {port}, and a port is chosen only at creation");
            self.note(NoteKind::Warning, &subject.resource, message);
        }
    }

    pub fn overlay_declared_health(&mut self, subject: &Subject, comparison: &mut Comparison, gate: &mut HealthGate) {
        let Some(wanted) = self.declaration_of(subject).and_then(|declaration| declaration.health()) else { return };
        let manifest = subject.wanted.health.as_ref();
        if is_omitted(manifest.map(|health| &health.path)) {
            self.overlay(comparison, "health.path", &mut gate.path, wanted.path.wanted(|path| path.0.clone()));
        }
        if is_omitted(manifest.map(|health| &health.expect)) {
            self.overlay(comparison, "health.expect", &mut gate.expect, wanted.expect.wanted(ToString::to_string));
        }
        if is_omitted(manifest.map(|health| &health.timeout)) {
            self.overlay(comparison, "health.timeout", &mut gate.timeout, wanted.timeout.wanted(Int::get));
        }
    }

    /// Says whether the server would take the result.
    pub fn overlay_declared_limits(
        &mut self,
        subject: &Subject,
        comparison: &mut Comparison,
        limits: &mut Limits,
    ) -> bool {
        let Some(wanted) = self.declaration_of(subject).and_then(|declared| declared.limits()) else { return true };
        let (manifest, quota_before) = (subject.wanted.limits.as_ref(), limits.cpu_quota_percent);
        if is_omitted(manifest.map(|limits| &limits.memory_max_mb)) {
            let memory = wanted.memory_max_mb.wanted(Int::get);
            self.overlay(comparison, "limits.memory_max_mb", &mut limits.memory_max_mb, memory);
        }
        if is_omitted(manifest.map(|limits| &limits.cpu_quota_percent)) {
            let quota = wanted.cpu_quota_percent.wanted(Int::get);
            self.overlay(comparison, "limits.cpu_quota_percent", &mut limits.cpu_quota_percent, quota);
        }
        if is_omitted(manifest.map(|limits| &limits.tasks_max)) {
            self.overlay(comparison, "limits.tasks_max", &mut limits.tasks_max, wanted.tasks_max.wanted(Int::get));
        }
        limits.cpu_quota_percent == quota_before || self.has_cores_for(subject, limits)
    }
}

fn is_omitted<T>(setting: Option<&Setting<T>>) -> bool {
    !setting.is_some_and(Setting::is_written)
}
