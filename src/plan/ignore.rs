//! Fields that something else owns.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::Kind;
use crate::documents::yaml::{List, Located, Text, record};
use crate::model::names::ResourceId;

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
    /// The sections and fields that the rule's kind of resource has.
    pub fn known_fields(&self) -> Vec<&'static str> {
        let sections = self.own_fields().filter_map(|field| Some(field.split_once('.')?.0));
        let whole = self.own_fields().filter(|field| !field.ends_with('.'));
        sections.chain(whole).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether the pattern can match a field: a mistyped one would silently ignore nothing.
    pub fn is_known(&self, pattern: &str) -> bool {
        let is_open = self.own_fields().any(|field| field.ends_with('.') && pattern.starts_with(field));
        is_open || self.known_fields().iter().any(|field| WildMatch::new(pattern).matches(field))
    }

    fn own_fields(&self) -> impl Iterator<Item = &'static str> {
        let kinds = Kind::ALL.iter().filter(|kind| kind.is_of_cron_job() == self.application.is_none());
        kinds.flat_map(|kind| kind.spec().fields).copied()
    }

    pub fn covers(&self, resource: &ResourceId, field: &str) -> bool {
        let pattern = match resource {
            ResourceId::Application(..) => &self.application,
            ResourceId::Cron(..) => &self.cron,
            _ => &None,
        };
        let is_inside = |section: &str| field.strip_prefix(section).is_some_and(|rest| rest.starts_with('.'));
        pattern
            .as_ref()
            .is_some_and(|pattern| WildMatch::new_case_insensitive(pattern).matches(&resource.qualified_name()))
            && self.fields.iter().any(|ignored| is_inside(ignored) || WildMatch::new(ignored).matches(field))
    }
}
