//! Which facts a write, or word of someone else's, makes doubtful.

use std::collections::BTreeSet;

use super::{Query, StepId, Topic};
use crate::model::names::{Domain, ResourceId, Site};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invalidation {
    /// All that is configured on every site.
    Configuration,
    /// What costs a request for each application, or a record in the audit log.
    Costly,
    /// One application with its entries in the lists, but for its backup schedule, whose list is slow.
    Application(Site, Domain),
    One(Site, Topic),
    /// Every database and every link to one.
    Databases(Site),
    /// Teams, projects and environments, with what is in them and what they share.
    Places(Site),
    /// Jobs, freezes and the state of applications, which change by themselves.
    Activity,
}

impl Invalidation {
    pub const EVERYTHING: [Self; 2] = [Self::Configuration, Self::Costly];

    /// What the steps read before they write, and change when they have.
    pub fn around_all(steps: impl Iterator<Item = StepId>) -> Vec<Self> {
        steps.flat_map(|step| Self::around(&step)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn around(step: &StepId) -> Vec<Self> {
        let site = step.resource.site();
        let topics = step.kind().map_or(&[][..], |kind| kind.spec().lists);
        let lists = topics.iter().chain([&Topic::Freezes]).map(|topic| Self::One(site.clone(), topic.clone()));
        lists.chain(Self::application(&step.resource)).collect()
    }

    pub fn application(resource: &ResourceId) -> Option<Self> {
        match resource {
            ResourceId::Application(site, domain) => Some(Self::Application(site.clone(), domain.clone())),
            _ => None,
        }
    }

    /// Whether anything of the resource may have been edited.
    pub fn touches(&self, resource: &ResourceId) -> bool {
        let topic = match resource {
            ResourceId::Application(_, domain) => Topic::Variables(domain.clone()),
            _ => Topic::CronJobs,
        };
        self.covers(&Query { site: resource.site().clone(), topic })
    }

    pub fn covers(&self, Query { site, topic }: &Query) -> bool {
        // It is asked for by its stamp, so a file that may have changed is another question.
        if matches!(topic, Topic::FileContent(..)) {
            return false;
        }
        let is_costly = matches!(
            topic,
            Topic::DifferingSecrets(..)
                | Topic::DatabaseAddress(..)
                | Topic::SecretValue(..)
                | Topic::Vitals(_)
                | Topic::Pending(_)
                | Topic::Release(_)
                | Topic::Code(..)
                | Topic::Sudo
        );
        match self {
            // What a calendar means never changes.
            Self::Configuration => !is_costly && !matches!(topic, Topic::Calendar(_)),
            Self::Costly => is_costly,
            Self::Application(at, domain) => {
                let lists = matches!(
                    topic,
                    Topic::Applications | Topic::ActiveJobs | Topic::WebSites | Topic::InstalledRecipes
                );
                at == site && (lists || topic.application() == Some(domain))
            }
            Self::One(at, stale) => at == site && stale == topic,
            Self::Databases(at) => {
                at == site
                    && matches!(
                        topic,
                        Topic::Databases(_)
                            | Topic::DatabaseAddress(..)
                            | Topic::AllDatabases
                            | Topic::Engines
                            | Topic::Variables(_)
                    )
            }
            Self::Places(at) => {
                at == site
                    && matches!(topic, Topic::Teams | Topic::Projects | Topic::Applications | Topic::SharedVariables(_))
            }
            Self::Activity => matches!(topic, Topic::Applications | Topic::ActiveJobs | Topic::Freezes),
        }
    }
}
