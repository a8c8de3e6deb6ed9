//! Limits and the health check. The server replaces each whole, so what is omitted is sent back.

use super::application::Subject;
use crate::documents::yaml::Int;
use crate::plan::Write;
use crate::plan::facts::{Application, HealthGate, Limits};
use crate::plan::planner::{Comparison, Planner};

impl Planner<'_> {
    pub fn limits_of_existing(&mut self, subject: &Subject, found: &Application) {
        let (mut comparison, mut limits) = (subject.compare(), found.limits.clone());
        if self.overlay_limits(subject, &mut comparison, &mut limits)
            && self.takes_settings(subject, found, &comparison, "limits")
        {
            self.change(comparison, Write::Limits(limits), Vec::new());
        }
    }

    pub fn health_of_existing(&mut self, subject: &Subject, found: &Application) {
        let (mut comparison, mut gate) = (subject.compare(), found.gate.clone());
        self.overlay_health(subject, &mut comparison, &mut gate);
        if self.takes_settings(subject, found, &comparison, "health")
            && let Some(kept) =
                self.need(&subject.resource, |facts| facts.health(&subject.site, &subject.wanted.domain))
        {
            self.change(comparison, Write::Health(gate, kept.clone()), Vec::new());
        }
    }

    /// Says whether the server would take the result.
    pub fn overlay_limits(&mut self, subject: &Subject, comparison: &mut Comparison, limits: &mut Limits) -> bool {
        let Some(wanted) = &subject.wanted.limits else { return true };
        let before = limits.cpu_quota_percent;
        self.overlay(
            comparison,
            "limits.memory_max_mb",
            &mut limits.memory_max_mb,
            wanted.memory_max_mb.wanted(Int::get),
        );
        self.overlay(
            comparison,
            "limits.cpu_quota_percent",
            &mut limits.cpu_quota_percent,
            wanted.cpu_quota_percent.wanted(Int::get),
        );
        self.overlay(comparison, "limits.tasks_max", &mut limits.tasks_max, wanted.tasks_max.wanted(Int::get));
        limits.cpu_quota_percent == before || self.has_cores_for(subject, limits)
    }

    pub fn has_cores_for(&mut self, subject: &Subject, limits: &Limits) -> bool {
        if let Some(quota) = limits.cpu_quota_percent.filter(|quota| *quota > 100)
            && let Some(cores) = self.consult(&subject.site, |facts| facts.cores(&subject.site))
            && quota > cores.saturating_mul(100)
        {
            let remedy = format!("lower cpu_quota_percent to {} at most", cores * 100);
            self.block(
                &subject.resource,
                format_args!("a quota of {quota}% is more than the server's {cores} cores: {remedy}"),
            );
            return false;
        }
        true
    }

    pub fn overlay_health(&mut self, subject: &Subject, comparison: &mut Comparison, gate: &mut HealthGate) {
        let Some(wanted) = &subject.wanted.health else { return };
        self.overlay(comparison, "health.path", &mut gate.path, wanted.path.wanted(|path| path.to_string()));
        self.overlay(comparison, "health.expect", &mut gate.expect, wanted.expect.wanted(ToString::to_string));
        self.overlay(comparison, "health.timeout", &mut gate.timeout, wanted.timeout.wanted(Int::get));
    }

    /// Whether there is something to write, and a process to write it for.
    pub fn takes_settings(
        &mut self,
        subject: &Subject,
        found: &Application,
        comparison: &Comparison,
        section: &str,
    ) -> bool {
        let differs = !comparison.differences.is_empty();
        if differs && found.is_static() {
            self.block(
                &subject.resource,
                format_args!("a static site has no process, and the server refuses `{section}` for it: remove them"),
            );
        }
        differs && !found.is_static()
    }
}
