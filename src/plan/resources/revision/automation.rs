//! Noust's own automatic deploys would ship a branch's head, so they are paused while git names a revision.
//!
//! An application has one pause, and its reason tells whose it is. Anyone else's is never replaced, lifted or passed.

use crate::plan::change::Value;
use crate::plan::facts::Application;
use crate::plan::planner::{Planner, plain};
use crate::plan::resources::application::Subject;
use crate::plan::{Kind, Rollout, Switch, Write};

/// Managed for as long as the pause is ours, so that no other application is asked for its pause.
pub const AUTOMATIC_DEPLOYS: &str = "automatic_deploys";
const REASON: &str = "noust-agent deploys the revision that git names";
const PAUSED: &str = "paused";
const ON: &str = "on";

pub(super) enum Pause {
    None,
    Ours,
    /// With the reason.
    Theirs(String),
}

impl Planner<'_> {
    /// Gives the pause that there will be.
    pub(super) fn pause_automatic_deploys(&mut self, subject: &Subject, found: &Application) -> Option<Pause> {
        let pause = self.pause(subject)?;
        let is_ours = match pause {
            Pause::Theirs(_) => return Some(pause),
            Pause::Ours => true,
            Pause::None if self.options.ships_revisions && self.deploys_itself(subject, found)? => false,
            Pause::None => return Some(pause),
        };
        let (mut comparison, old) = (subject.compare(), Value::shown(if is_ours { PAUSED } else { ON }));
        if !self.manage(&mut comparison, AUTOMATIC_DEPLOYS, old, Value::shown(PAUSED), is_ours) {
            return Some(pause);
        }
        self.change(comparison, Write::Revision(Rollout::Pause(REASON.into())), vec![subject.step(Kind::AppRevive)]);
        Some(Pause::Ours)
    }

    pub(super) fn resume_automatic_deploys(&mut self, subject: &Subject) {
        // A retirement puts back the pause that it found.
        let may_be_ours = self.options.managed.get(&subject.resource, AUTOMATIC_DEPLOYS).is_some()
            || self.is_planned(Kind::AppRevive, &subject.resource);
        if may_be_ours && matches!(self.pause(subject), Some(Pause::Ours)) {
            let mut comparison = subject.compare();
            self.manage(&mut comparison, AUTOMATIC_DEPLOYS, Value::shown(PAUSED), Value::shown(ON), false);
            self.change(comparison, Write::Revision(Rollout::Resume), vec![subject.step(Kind::AppRevive)]);
        }
    }

    /// As it is once a retired application is back.
    pub(super) fn pause(&mut self, subject: &Subject) -> Option<Pause> {
        let found = self.need(&subject.resource, |facts| facts.pause(&subject.site, &subject.wanted.domain))?;
        let mut own = self.plan.changes.iter().filter(|change| change.resource == subject.resource);
        let revived = own.find_map(|change| match &change.write {
            Write::Revive(Switch::Pause(reason)) => Some(Some(reason.as_str())),
            Write::Revive(Switch::Resume) => Some(None),
            _ => None,
        });
        Some(match revived.unwrap_or(found.as_deref()) {
            None => Pause::None,
            Some(REASON) => Pause::Ours,
            Some("") => Pause::Theirs("no reason given".into()),
            Some(reason) => Pause::Theirs(plain(reason)),
        })
    }

    fn deploys_itself(&mut self, subject: &Subject, found: &Application) -> Option<bool> {
        let is_pushed_to = found.source.as_ref().is_some_and(|source| source.expose().starts_with("push:"));
        let Subject { wanted, site, resource, .. } = subject;
        Some(is_pushed_to || *self.need(resource, |facts| facts.deploys_itself(site, &wanted.domain))?)
    }
}
