//! The targets that a viewer sees, with a group standing for its members, and how they are searched.

use super::parts::Tone;
use super::verdict::Verdict;
use super::visit::{Subject, Visit};
use crate::documents::yaml::keywords;
use crate::model::names::{Commit, ConfigName};
use crate::policy::target::Status;

pub struct Listing {
    pub subject: Subject,
    pub verdict: Verdict,
}

keywords! {
    pub enum Filter {
        Attention = "attention",
        Busy = "busy",
        Live = "live",
        Paused = "paused",
    }
}

impl Filter {
    pub fn label(self) -> &'static str {
        match self {
            Self::Attention => "Needs you",
            Self::Busy => "Under way",
            Self::Live => "Live",
            Self::Paused => "Suspended or pinned",
        }
    }

    pub fn admits(self, listing: &Listing) -> bool {
        let tone = listing.verdict.tone();
        match self {
            Self::Attention => tone.needs_a_person(),
            Self::Busy => !tone.needs_a_person() && tone != Tone::Good,
            Self::Live => tone == Tone::Good,
            Self::Paused => listing.is_suspended() || listing.is_pinned(),
        }
    }
}

impl Listing {
    /// The worst first.
    pub fn all(visit: &Visit) -> Vec<Self> {
        let (registry, viewer) = (&visit.daemon.services.registry, &visit.viewer);
        let groups = registry.rollouts().into_iter().filter(|group| viewer.sees(&group.name));
        let stands_alone = |status: &Status| {
            viewer.sees(&status.identity.name) && !status.identity.group.as_ref().is_some_and(|name| viewer.sees(name))
        };
        let targets = registry.statuses().into_iter().filter(stands_alone).map(Box::new).map(Subject::Target);
        let mut all: Vec<_> = groups.map(|group| Subject::Group(group.status())).chain(targets).map(Self::of).collect();
        all.sort_by(|one, other| (one.verdict.condition, one.name()).cmp(&(other.verdict.condition, other.name())));
        all
    }

    fn of(subject: Subject) -> Self {
        let verdict = match &subject {
            Subject::Target(status) => Verdict::of(status),
            Subject::Group(status) => Verdict::of_group(status),
        };
        Self { subject, verdict }
    }

    pub fn name(&self) -> &ConfigName {
        self.subject.name()
    }

    pub fn is_suspended(&self) -> bool {
        self.subject.statuses().iter().any(|status| status.controls.suspensions().next().is_some())
    }

    pub fn is_pinned(&self) -> bool {
        self.subject.statuses().iter().any(|status| status.controls.pin.is_some())
    }

    /// The commit that it has applied: for a group, only if all members have the same.
    pub fn applied(&self) -> Option<&Commit> {
        let mut commits = self.subject.statuses().iter().map(|status| status.state.applied.as_ref());
        let first = commits.next()??;
        commits.all(|commit| commit.is_some_and(|commit| commit.id == first.id)).then_some(first)
    }

    /// Whether it, its server, its repository or one of its applications has the text in its name.
    pub fn mentions(&self, lower_case: &str) -> bool {
        let has_it = |name: &str| name.to_lowercase().contains(lower_case);
        self.subject.statuses().iter().any(|Status { identity, state, .. }| {
            [&identity.name, &identity.server, &identity.repository].into_iter().any(|name| has_it(name))
                || state.standings().any(|(application, _)| has_it(&application.to_string()))
        })
    }
}
