//! Fields that something else owns.

use wildmatch::WildMatch;

use crate::names::Resource;
use crate::yaml::{List, Located, Text, record};

record! {
    pub struct IgnoreRule {
        /// Domains, with * for any text. One on a node is written node:domain.
        application: Option<Text>,
        /// Names of cron jobs, likewise.
        cron: Option<Text>,
        /// Such as limits, limits.memory_max_mb or env.FEATURE_*.
        fields: List<Located<Text>>,
    }
}

impl IgnoreRule {
    /// The fields that the rule's kind of resource has.
    pub fn known_fields(&self) -> &'static [&'static str] {
        match self.application {
            Some(_) => &[
                "source",
                "recipe",
                "type",
                "port",
                "branch",
                "team",
                "project",
                "environment",
                "domains",
                "databases",
                "env",
                "limits",
                "limits.memory_max_mb",
                "limits.cpu_quota_percent",
                "limits.tasks_max",
                "health",
                "health.path",
                "health.expect",
                "health.timeout",
                "backups",
                "backups.schedule",
                "backups.retention_count",
                "backups.retention_days",
                "backups.include_databases",
            ],
            None => &["command", "schedule", "user", "working_directory", "app", "timeout", "service", "enabled"],
        }
    }

    /// Whether the pattern can match a field: a mistyped one would silently ignore nothing.
    pub fn is_known(&self, pattern: &str) -> bool {
        let is_open = self.application.is_some()
            && ["env.", "domains.", "databases."].iter().any(|section| pattern.starts_with(section));
        is_open || self.known_fields().iter().any(|field| WildMatch::new(pattern).matches(field))
    }

    pub(super) fn covers(&self, resource: &Resource, field: &str) -> bool {
        let pattern = match resource {
            Resource::Application(..) => &self.application,
            Resource::Cron(..) => &self.cron,
            _ => &None,
        };
        let is_inside = |section: &str| field.strip_prefix(section).is_some_and(|rest| rest.starts_with('.'));
        pattern.as_ref().is_some_and(|pattern| {
            WildMatch::new_case_insensitive(pattern).matches(&resource.site().qualify(resource.name()))
        }) && self.fields.iter().any(|ignored| is_inside(ignored) || WildMatch::new(ignored).matches(field))
    }
}
