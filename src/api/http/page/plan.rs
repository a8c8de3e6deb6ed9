//! A plan with its old and new values, and what it found but will not change.

use super::parts::{Badge, CommitLine, Prose, Tone};
use crate::plan::{About, ChangeView, Kind, Note, NoteKind, StepId};
use crate::policy::target::{Applying, OutcomeStatus, Status};

/// More changes than this are folded away.
const UNFOLDED: usize = 8;
/// More than this are left to the command line, so that a page stays small.
const SHOWN: usize = 400;

pub struct Plan<'a> {
    /// Otherwise it is the last that could be made, and says nothing of now.
    pub is_current: bool,
    /// Everything was compared, and nothing differs.
    pub is_in_sync: bool,
    pub commit: Option<CommitLine<'a>>,
    pub total: usize,
    pub unfolded: Vec<Change<'a>>,
    pub folded: Vec<Change<'a>>,
    pub left_out: usize,
    pub due: &'a [StepId],
    /// Those that are about no application of the manifest.
    pub notes: Vec<(Badge, Prose)>,
    pub unmanaged: &'a [String],
}

pub struct Change<'a> {
    pub view: &'a ChangeView,
    /// Names it from one plan to the next.
    pub step: String,
    pub marks: Vec<Badge>,
}

impl<'a> Plan<'a> {
    pub fn of(status: &'a Status) -> Option<Self> {
        let record = &status.state;
        let (plan, is_current) = (record.plan()?, record.current_plan().is_some());
        let mut changes = plan.actions.iter().take(SHOWN).map(|view| Change::new(view, status));
        let is_told_elsewhere = |note: &Note| {
            let is_of_an_application =
                matches!(&note.about, About::Resource(id) if id.is_application() && record.describes(id));
            note.message.is_empty() || (is_current && is_of_an_application)
        };
        let notes = plan.notes.iter().filter(|note| !is_told_elsewhere(note));
        Some(Self {
            is_current,
            is_in_sync: is_current && plan.in_sync && record.due().is_empty() && !status.is_overtaken(),
            commit: record.planned.as_ref().filter(|_| is_current).map(CommitLine::of),
            total: plan.actions.len(),
            unfolded: changes.by_ref().take(UNFOLDED).collect(),
            folded: changes.collect(),
            left_out: plan.actions.len().saturating_sub(SHOWN),
            due: record.due(),
            notes: notes.take(SHOWN).map(|note| (note_badge(note.kind), note.to_string().into())).collect(),
            unmanaged: &plan.unmanaged,
        })
    }
}

impl<'a> Change<'a> {
    fn new(view: &'a ChangeView, status: &Status) -> Self {
        let removed = view
            .fields
            .first()
            .filter(|_| view.removes || view.kind == Kind::AppRevive)
            .map(|field| format!(" {}", field.field));
        let step = format!("{} {}{}", view.kind, view.qualified_target(), removed.unwrap_or_default());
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
        let marks = [
            status.applying.as_ref().and_then(|applying| progress(applying, view)),
            status.state.failures.keys().any(|failed| view.is_of(failed)).then(|| Tone::Bad.badge("Failed")),
            view.removes.then(|| Tone::Caution.badge("Removal")),
            view.drift.then(|| Tone::Caution.badge("Changed on the server")),
            view.unverified.then(|| Tone::Caution.badge("Unverified")),
            view.frozen.as_ref().map(|_| Tone::Busy.badge("Frozen")),
            approval_mark,
        ];
        let mut marks: Vec<_> = marks.into_iter().flatten().collect();
        marks.dedup();
        Self { view, step, marks }
    }

    /// One of a plan that several targets share. `place` tells it from the others on the page.
    pub fn shared(view: &'a ChangeView, place: String) -> Self {
        let marks = [(view.removes, "Removal"), (view.drift, "Changed on the server"), (view.unverified, "Unverified")];
        let marks = marks.into_iter().filter(|(applies, _)| *applies).map(|(_, label)| Tone::Caution.badge(label));
        Self { view, step: place, marks: marks.collect() }
    }

    pub fn action(&self) -> &'static str {
        self.view.kind.spec().title
    }
}

fn progress(applying: &Applying, view: &ChangeView) -> Option<Badge> {
    match applying.finished.iter().find_map(|(step, status)| view.is_of(step).then_some(status)) {
        Some(OutcomeStatus::Applied | OutcomeStatus::Unchanged) => Some(Tone::Good.badge("Done")),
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
