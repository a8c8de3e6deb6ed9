//! Three answers for each application: is it configured as written, is that live, and is it healthy.
//!
//! A plan lists only what is wrong, so its silence counts as a yes only for an application that it has looked at.

use super::{ProblemKind, TargetState};
use crate::model::names::Site;
use crate::plan::{ChangeView, Kind, Note, NoteKind, PlanView};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Configured {
    Yes,
    /// It is still to be created.
    Missing,
    Pending,
    Drifted,
    Blocked,
    Unverified,
    /// A job on the server has to end before it can be compared.
    Busy,
    Unknown,
}

/// `None` is "not known".
#[derive(Debug, PartialEq)]
pub struct Standing<'a> {
    /// Its domain, or `node:domain`.
    pub name: &'a str,
    pub configured: Configured,
    pub live: Option<bool>,
    pub healthy: Option<bool>,
    pub notes: Vec<&'a Note>,
}

impl TargetState {
    /// The plan, unless it is only the last that could be made.
    pub fn current_plan(&self) -> Option<&PlanView> {
        let has_compared = self.problem.as_ref().is_none_or(|problem| problem.kind == ProblemKind::TokenLacks);
        self.plan.as_ref().filter(|_| has_compared)
    }

    /// Of the manifest's applications, by name.
    pub fn standings(&self) -> impl Iterator<Item = Standing<'_>> {
        self.applications.iter().map(|name| match self.current_plan() {
            Some(plan) => self.standing(name, plan),
            None => Standing { name, configured: Configured::Unknown, live: None, healthy: None, notes: Vec::new() },
        })
    }

    fn standing<'a>(&self, name: &'a str, plan: &'a PlanView) -> Standing<'a> {
        let (node, domain) = name.split_once(':').map_or((None, name), |(node, domain)| (Some(node), domain));
        let is_its_own = |change: &&ChangeView| {
            change.target == domain && change.server.as_deref() == node && is_of_application(change.kind)
        };
        let changes: Vec<_> = plan.actions.iter().filter(is_its_own).collect();
        let notes: Vec<_> = plan.notes.iter().filter(|note| note.about.to_string() == name).collect();
        let has = |kind| notes.iter().any(|note| note.kind == kind);

        let here = Site::HERE.to_string();
        let hides_its_site = |note: &Note| {
            note.kind == NoteKind::Unread && (note.about.to_string() == here || Some(&*note.about.to_string()) == node)
        };
        let is_seen = self.found.contains(name) && !plan.notes.iter().any(hides_its_site);
        let is_examined = is_seen && !has(NoteKind::Busy) && !has(NoteKind::Blocked);
        let is_due = self.due.iter().any(|due| due.split_once(' ').is_some_and(|(_, debtor)| debtor == name));

        let configured = [
            (changes.iter().any(|change| change.kind == Kind::AppCreate), Configured::Missing),
            (has(NoteKind::Blocked), Configured::Blocked),
            (changes.iter().any(|change| !change.drift), Configured::Pending),
            (!changes.is_empty(), Configured::Drifted),
            (has(NoteKind::Busy), Configured::Busy),
            (!is_seen || has(NoteKind::Unread), Configured::Unknown),
            (has(NoteKind::Unverified), Configured::Unverified),
        ]
        .into_iter()
        .find_map(|(holds, answer)| holds.then_some(answer))
        .unwrap_or(Configured::Yes);
        let answer = |is_faulty: bool, is_known: bool| (is_faulty || is_known).then_some(!is_faulty);
        let live = answer(has(NoteKind::NotLive) || is_due, is_examined && !has(NoteKind::Unread));
        let healthy = answer(has(NoteKind::Unhealthy), is_examined);
        Standing { name, configured, live, healthy, notes }
    }
}

/// The others may have the same name as an application. A kind that is added counts, until it is listed here.
fn is_of_application(kind: Kind) -> bool {
    use Kind::*;
    !matches!(kind, ServerTeam | ServerLabels | CronSet | CronState | PlacementSet)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHOP: &str = "edge:shop.test";
    const UNKNOWN: (Configured, Option<bool>, Option<bool>) = (Configured::Unknown, None, None);

    fn noting(kind: NoteKind, target: &str) -> TargetState {
        let notes = vec![Note { kind, about: target.to_owned().into(), message: String::new() }];
        TargetState {
            plan: Some(PlanView { notes, ..PlanView::default() }),
            applications: [SHOP.into()].into(),
            found: [SHOP.into()].into(),
            ..TargetState::default()
        }
    }

    fn answers(record: &TargetState) -> (Configured, Option<bool>, Option<bool>) {
        let standing = record.standings().next().unwrap();
        (standing.configured, standing.live, standing.healthy)
    }

    #[test]
    fn each_answer_stands_alone() {
        assert_eq!(answers(&noting(NoteKind::Unhealthy, "shop.test")), (Configured::Yes, Some(true), Some(true)));
        assert_eq!(answers(&noting(NoteKind::Unhealthy, SHOP)), (Configured::Yes, Some(true), Some(false)));
        assert_eq!(answers(&noting(NoteKind::NotLive, SHOP)), (Configured::Yes, Some(false), Some(true)));
        assert_eq!(answers(&noting(NoteKind::Unread, SHOP)), (Configured::Unknown, None, Some(true)));
    }

    #[test]
    fn what_was_not_looked_at_is_not_called_well() {
        let well = noting(NoteKind::Warning, SHOP);
        assert_eq!(answers(&TargetState { found: [].into(), ..well.clone() }), UNKNOWN);
        assert_eq!(answers(&TargetState { problem: Some(ProblemKind::Server.because("down")), ..well }), UNKNOWN);
        assert_eq!(answers(&noting(NoteKind::Unread, "edge")), UNKNOWN);
        assert_eq!(answers(&noting(NoteKind::Unread, "the server")), UNKNOWN);
        assert_eq!(answers(&noting(NoteKind::Busy, SHOP)), (Configured::Busy, None, None));
    }
}
