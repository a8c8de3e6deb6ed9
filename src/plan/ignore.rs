//! Fields that something else owns.

use wildmatch::WildMatch;

use crate::documents::yaml::{List, Located, Text, record};
use crate::model::names::ResourceId;

/// The keys inside a declaration's blocks.
const DECLARED_FIELDS: &str = "source_options.submodules source_options.lfs source_options.shallow \
    source_options.watch_paths source_options.skip_markers compose.file compose.profiles compose.build_args \
    compose.up_args compose.services build.base_directory build.install build.build build.start build.publish_directory \
    build.runtime build.cache build.timeout hooks.pre_deploy hooks.post_deploy hooks.preview_post_create \
    hooks.preview_pre_destroy";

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
                "files",
                "keep_releases",
                "source_options",
                "compose",
                "build",
                "hooks",
                "tasks",
            ],
            None => &["command", "schedule", "user", "working_directory", "app", "timeout", "service", "enabled"],
        }
    }

    /// Whether the pattern can match a field: a mistyped one would silently ignore nothing.
    pub fn is_known(&self, pattern: &str) -> bool {
        let is_open =
            ["env.", "domains.", "databases.", "files.", "tasks."].iter().any(|open| pattern.starts_with(open));
        let pattern = WildMatch::new(pattern);
        let is_declared = || DECLARED_FIELDS.split_whitespace().any(|field| pattern.matches(field));
        (self.application.is_some() && (is_open || is_declared()))
            || self.known_fields().iter().any(|field| pattern.matches(field))
    }

    pub(super) fn covers(&self, resource: &ResourceId, field: &str) -> bool {
        let pattern = match resource {
            ResourceId::Application(..) => &self.application,
            ResourceId::Cron(..) => &self.cron,
            _ => &None,
        };
        let is_inside = |section: &str| field.strip_prefix(section).is_some_and(|rest| rest.starts_with('.'));
        pattern.as_ref().is_some_and(|pattern| {
            WildMatch::new_case_insensitive(pattern).matches(&resource.site().qualify(resource.name()))
        }) && self.fields.iter().any(|ignored| is_inside(ignored) || WildMatch::new(ignored).matches(field))
    }
}
