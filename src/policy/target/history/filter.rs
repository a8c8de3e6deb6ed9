//! Which entries of the history a reader wants.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Entry, Event};
use crate::model::names::Site;
use crate::plan::ChangeView;
use crate::policy::target::Work;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct HistoryFilter {
    /// `domain`, or `node:domain`.
    pub application: Option<String>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

impl HistoryFilter {
    /// Both ends count.
    pub fn spans(&self, at: DateTime<Utc>) -> bool {
        self.since.is_none_or(|since| since <= at) && self.until.is_none_or(|until| at <= until)
    }
}

impl Entry {
    /// What release 0.1.0 stored has no `applications`, so its changes are looked at too.
    pub fn touches(&self, application: &str) -> bool {
        let is_it = |kind: &str, resource: &str| resource == application && Self::is_kind_of_application(kind);
        let is_changed = |change: &ChangeView| is_it(change.kind.as_str(), &change.qualified_target());
        match &self.event {
            Event::Pass(pass) => {
                pass.applications.contains(application)
                    || pass.plan.iter().any(is_changed)
                    || pass.broken.iter().any(|breakage| breakage.application == application)
                    || pass.outcomes.iter().any(|outcome| match &outcome.work {
                        Work::Change(change) => is_changed(change),
                        Work::Named { kind, target, server } => is_it(kind, &Site(server.clone()).qualify(target)),
                    })
            }
            Event::Drift(drift) => {
                drift.applications.contains(application) || is_it(drift.kind.as_str(), &drift.resource)
            }
            Event::Command(action) => {
                action.subject.iter().flat_map(|subject| subject.split([' ', ','])).any(|word| word == application)
            }
        }
    }

    /// Whether a change or an activation of this kind has an application as its resource.
    pub fn is_kind_of_application(kind: &str) -> bool {
        matches!(kind.split_once('.'), Some(("app" | "declaration" | "placement", _)))
    }
}
