//! A plan as a diff, and what it found but will not change.

use askama::Template;
use askama::filters::HtmlSafe;

use super::parts::{Badge, CommitLine, Link, Prose, Tone, count};
use super::verdict::{approvable, only_undoes_drift};
use super::visit::{Subject, Visit};
use crate::model::names::{ConfigName, ResourceId};
use crate::plan::{About, ChangeView, FieldView, Kind, Note, NoteKind, Shown, StepId, Values};
use crate::policy::rollout::FoldedPlan;
use crate::policy::target::{Applying, OutcomeStatus, Status};

/// More changes than this are folded away.
const UNFOLDED: usize = 8;
/// More than this are behind a link, so that a page stays small.
const SHOWN: usize = 400;

pub struct Plan<'a> {
    /// Otherwise it is the last that could be made, and says nothing of now.
    pub is_current: bool,
    /// Everything was compared, and nothing differs.
    pub is_in_sync: bool,
    /// No commit is the cause of it.
    pub is_drift: bool,
    pub commit: Option<CommitLine>,
    pub diff: Diff,
    pub due: Vec<&'a StepId>,
    /// Those that are told nowhere else on the page.
    pub notes: Vec<(Badge, Prose)>,
    pub unmanaged: &'a [String],
}

#[derive(Template)]
#[template(path = "diff.html", whitespace = "minimize")]
pub struct Diff {
    /// Tells it from the others on the page.
    id: String,
    /// Whose it is, or the first of the members.
    pub target: ConfigName,
    /// The members of a group that share it.
    members: Vec<Link>,
    changes: Vec<Change>,
    unfolded: usize,
    left_out: usize,
    is_revealed: bool,
}

impl HtmlSafe for Diff {}

struct Change {
    view: ChangeView,
    /// Names it from one plan to the next.
    step: String,
    marks: Vec<Badge>,
    rows: Vec<Row>,
}

struct Row {
    field: String,
    old: Shown,
    new: Shown,
    /// In a change that a commit asks for, this field only undoes drift.
    is_drift: bool,
}

impl<'a> Plan<'a> {
    /// With an application, only what concerns that.
    pub fn of(visit: &Visit, status: &'a Status, only: Option<&ResourceId>) -> Option<Self> {
        let record = &status.state;
        let (plan, is_current) = (record.plan()?, record.current_plan().is_some());
        let name = only.map(ResourceId::qualified_name);
        let concerns = |view: &&ChangeView| name.as_ref().is_none_or(|name| view.qualified_target() == *name);
        let (views, limit) = (plan.actions.iter().filter(concerns), visit.limit(SHOWN));
        let changes = views.clone().take(limit).map(|view| Change::in_progress(view, status)).collect();
        let is_told_elsewhere = |note: &Note| {
            let is_of_an_application =
                matches!(&note.about, About::Resource(id) if id.is_application() && record.describes(id));
            let has_advice = note.kind == NoteKind::Orphaned && record.problem.is_none();
            only.is_some() || note.message.is_empty() || has_advice || (is_current && is_of_an_application)
        };
        let notes = plan.notes.iter().filter(|note| !is_told_elsewhere(note));
        let (is_drift, repository) = (only_undoes_drift(&plan.actions), &status.identity.repository);
        let commit = record.planned.as_ref().filter(|_| is_current && !is_drift);
        Some(Self {
            is_current,
            is_in_sync: is_current && plan.in_sync && record.due().is_empty() && !status.is_overtaken(),
            is_drift,
            commit: commit.map(|commit| visit.commit(repository, commit)),
            diff: Diff { left_out: views.count().saturating_sub(limit), ..Diff::new(&status.identity.name, changes) },
            due: record.due().iter().filter(|step| only.is_none_or(|only| step.resource == *only)).collect(),
            notes: notes.map(|note| (note_badge(note.kind), note.to_string().into())).collect(),
            unmanaged: if only.is_none() { &plan.unmanaged } else { &[] },
        })
    }
}

impl Diff {
    fn new(target: &ConfigName, changes: Vec<Change>) -> Self {
        let (id, target) = ("changes".into(), target.clone());
        Self { id, target, members: Vec::new(), changes, unfolded: UNFOLDED, left_out: 0, is_revealed: false }
    }

    /// Of several members of a group. `None` if it has no members.
    pub fn shared(visit: &Visit, plan: &FoldedPlan) -> Option<Self> {
        let members = plan.members.iter().map(|name| Link { text: name.to_string(), href: visit.link(name) });
        let (first, changes) = (plan.members.first()?, plan.actions.iter().map(Change::new).collect());
        Some(Self { id: format!("changes-{first}"), members: members.collect(), ..Self::new(first, changes) })
    }

    /// The plans as they stand, whatever holds them.
    pub fn held(subject: &Subject) -> Vec<Self> {
        let plans = subject.statuses().iter().filter_map(|status| status.state.plan());
        plans.map(|plan| Self::new(subject.name(), plan.actions.iter().map(Change::new).collect())).collect()
    }

    /// All that an approval would apply, with nothing folded or left out, and its digest.
    pub fn awaiting(visit: &Visit, subject: &Subject) -> (Option<String>, Vec<Self>) {
        let (digest, diffs): (_, Vec<_>) = match subject {
            Subject::Target(status) => {
                let (digest, views) = approvable(status).unzip();
                let diff = views.map(|views| Self::new(subject.name(), views.iter().map(Change::new).collect()));
                (digest.map(String::from), diff.into_iter().collect())
            }
            Subject::Group(status) => {
                let plans = status.plans();
                let waiting = plans.plans.iter().filter(|plan| plan.awaits_approval);
                (plans.digest.clone(), waiting.filter_map(|plan| Self::shared(visit, plan)).collect())
            }
        };
        (digest, diffs.into_iter().map(|diff| Self { unfolded: usize::MAX, ..diff }).collect())
    }

    pub fn total(&self) -> usize {
        self.changes.len() + self.left_out
    }

    pub fn size(&self) -> String {
        count(self.total(), "change")
    }

    pub fn hides_values(&self) -> bool {
        let mut rows = self.changes.iter().flat_map(|change| &change.rows);
        rows.any(|row| row.old == Shown::Hidden || row.new == Shown::Hidden)
    }

    /// They must be those of this very plan.
    pub fn reveal(&mut self, values: &Values) {
        self.is_revealed = true;
        for change in &mut self.changes {
            let resource = change.view.qualified_target();
            let of_resource: Vec<_> = values.fields.iter().filter(|known| known.resource == resource).collect();
            for row in change.rows.iter_mut().filter(|row| row.old == Shown::Hidden || row.new == Shown::Hidden) {
                if let Some(known) = of_resource.iter().find(|known| known.field == row.field) {
                    (row.old, row.new) = (known.old.clone(), known.new.clone());
                }
            }
        }
    }

    fn first(&self) -> &[Change] {
        &self.changes[..self.changes.len().min(self.unfolded)]
    }

    fn folded(&self) -> &[Change] {
        &self.changes[self.first().len()..]
    }
}

/// All that the plans take away, a line for each change.
pub fn removals(plans: &[Diff]) -> Vec<String> {
    let of_change = |Change { view, rows, .. }: &Change| {
        let dropped = rows.iter().filter(|row| row.new == Shown::Unset && row.old != Shown::Unset);
        let dropped: Vec<_> = dropped.map(|row| row.field.as_str()).collect();
        let what = if view.removes { view.summary.clone() } else { dropped.join(", ") };
        (view.removes || !dropped.is_empty())
            .then(|| format!("{}: {} ({what})", view.qualified_target(), view.kind.spec().title))
    };
    let mut lines: Vec<_> = plans.iter().flat_map(|plan| &plan.changes).filter_map(of_change).collect();
    lines.sort();
    lines.dedup();
    lines
}

impl Change {
    fn new(view: &ChangeView) -> Self {
        let entry = view.fields.first().filter(|_| view.removes || view.kind == Kind::AppRevive);
        let entry = entry.map(|field| format!(" {}", field.field)).unwrap_or_default();
        let marks = [
            view.removes.then(|| Tone::Caution.badge("Removal")),
            view.drift.then(|| Tone::Caution.badge("Undoes drift")),
            view.unverified.then(|| Tone::Caution.badge("Unverified")),
            view.frozen.as_ref().map(|_| Tone::Busy.badge("Frozen")),
        ];
        Self {
            step: format!("{} {}{entry}", view.kind, view.qualified_target()),
            marks: marks.into_iter().flatten().collect(),
            rows: view.fields.iter().map(|field| Row::of(field, view)).collect(),
            view: view.clone(),
        }
    }

    /// With what has become of it so far.
    fn in_progress(view: &ChangeView, status: &Status) -> Self {
        // With `heal: false`, an approval leaves out what only undoes drift.
        let approval_mark = status.state.awaiting.as_ref().and_then(|awaiting| {
            let is_same_step = |other: &&ChangeView| {
                (other.kind, other.removes, &other.server, &other.target)
                    == (view.kind, view.removes, &view.server, &view.target)
            };
            match awaiting.actions.iter().filter(is_same_step).max_by_key(|other| other.fields == view.fields) {
                None => Some(Tone::Unknown.badge("Not part of the approval")),
                Some(approved) if approved.fields != view.fields => {
                    Some(Tone::Unknown.badge("The approval leaves its drifted fields"))
                }
                Some(_) => None,
            }
        });
        let failure = || status.state.failures.keys().any(|step| view.is_of(step)).then(|| Tone::Bad.badge("Failed"));
        let stage = status.applying.as_ref().and_then(|applying| progress(applying, view)).or_else(failure);
        let change = Self::new(view);
        Self { marks: stage.into_iter().chain(change.marks).chain(approval_mark).collect(), ..change }
    }

    fn action(&self) -> &'static str {
        self.view.kind.spec().title
    }
}

impl Row {
    fn of(view: &FieldView, change: &ChangeView) -> Self {
        let side = |value: &Option<String>| match value {
            None => Shown::Unset,
            Some(_) if view.hidden => Shown::Hidden,
            Some(text) => Shown::Plain(text.clone()),
        };
        let is_drift = view.drift && !change.drift;
        Self { field: view.field.to_string(), old: side(&view.old), new: side(&view.new), is_drift }
    }

    /// In place of the values, where there is none to show.
    fn in_words(&self) -> Option<&'static str> {
        match (&self.old, &self.new) {
            (Shown::Plain(_), _) | (_, Shown::Plain(_)) => None,
            (Shown::Hidden, Shown::Hidden) => Some("changed; not shown"),
            (Shown::Unset, Shown::Hidden) => Some("set; not shown"),
            (Shown::Hidden, Shown::Unset) => Some("removed"),
            (Shown::Unset, Shown::Unset) => Some("unset"),
        }
    }
}

fn progress(applying: &Applying, view: &ChangeView) -> Option<Badge> {
    match applying.finished.iter().find_map(|(step, status)| view.is_of(step).then_some(status)) {
        Some(OutcomeStatus::Applied | OutcomeStatus::Unchanged) => Some(Tone::Plain.badge("Done")),
        Some(OutcomeStatus::Queued | OutcomeStatus::Waiting) => Some(Tone::Busy.badge("Waiting")),
        Some(OutcomeStatus::Blocked) => Some(Tone::Bad.badge("Rejected")),
        Some(OutcomeStatus::Failed) => Some(Tone::Bad.badge("Failed")),
        Some(OutcomeStatus::Skipped) => Some(Tone::Unknown.badge("Skipped")),
        None => applying.step.as_ref().filter(|step| view.is_of(step)).map(|_| Tone::Busy.badge("Under way")),
    }
}

fn note_badge(kind: NoteKind) -> Badge {
    match kind {
        NoteKind::Unread => Tone::Bad.badge("Not read"),
        NoteKind::Blocked => Tone::Bad.badge("Blocked"),
        NoteKind::Busy => Tone::Busy.badge("Busy"),
        NoteKind::Unverified => Tone::Caution.badge("Unverified"),
        NoteKind::Unhealthy => Tone::Bad.badge("Unhealthy"),
        NoteKind::Quarantined => Tone::Bad.badge("Quarantined"),
        NoteKind::NotLive => Tone::Caution.badge("Not live"),
        NoteKind::Warning => Tone::Caution.badge("Warning"),
        NoteKind::Orphaned => Tone::Caution.badge("Orphaned"),
        NoteKind::Unmanaged => Tone::Unknown.badge("Not in the manifest"),
    }
}
