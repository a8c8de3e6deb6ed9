//! The comment on a pull request, in the Markdown that all forges share. All foreign text is in code spans.

use std::collections::BTreeMap;

use super::markdown::{code, list, more};
use super::text::{counted, fitting};
use super::{CommitStatus, Phase};
use crate::model::diagnostic::Faults;
use crate::model::names::{CommitId, ConfigName};
use crate::plan::{ChangeView, Note, NoteKind, PlanView};
use crate::policy::rollout::some_of;

/// GitHub takes the least: 65,536 characters.
const MAX_BYTES: usize = 60_000;
/// Of a section, for all but its lists.
const FRAME_BYTES: usize = 500;
const LINES_IN_A_CELL: usize = 12;

/// What a pull request would do to one target.
#[derive(Debug, Clone)]
pub enum Finding {
    Plan(PlanView),
    Invalid(Faults),
    /// The paths that it and the branch both changed.
    Conflict(Vec<String>),
    /// For a reason that lies in the pull request.
    Unplannable(String),
    /// For a reason that may pass. The error is for the log alone: it names hosts.
    ServerUnread,
}

/// What it would do to a target of the configuration.
#[derive(Debug, Clone)]
pub struct Findings {
    pub target: ConfigName,
    /// Each with the members for which it reads alike. A target that is no group has one, with none.
    folded: Vec<(Finding, Vec<ConfigName>)>,
    /// Where each text is among them.
    places: BTreeMap<String, usize>,
}

impl Findings {
    pub fn of(target: ConfigName) -> Self {
        Self { target, folded: Vec::new(), places: BTreeMap::new() }
    }

    pub fn add(&mut self, finding: Finding, member: Option<ConfigName>) {
        let text = finding.verdict().description + &finding.details(MAX_BYTES);
        let place = *self.places.entry(text).or_insert(self.folded.len());
        if place == self.folded.len() {
            self.folded.push((finding, Vec::new()));
        }
        self.folded[place].1.extend(member);
    }

    pub fn are_whole(&self) -> bool {
        self.folded.iter().all(|(finding, _)| finding.is_whole())
    }

    /// The worst, and of those the one with the most changes.
    pub fn verdict(&self) -> CommitStatus {
        let gravity = |(finding, _): &&(Finding, _)| {
            let (phase, changes) =
                (finding.verdict().phase, if let Finding::Plan(plan) = finding { plan.actions.len() } else { 0 });
            (phase == Phase::Failure, phase == Phase::Waiting, changes)
        };
        let Some((finding, members)) = self.folded.iter().max_by_key(gravity) else {
            return Phase::Success.because("No changes");
        };
        let CommitStatus { phase, description } = finding.verdict();
        match self.folded.iter().map(|(_, members)| members.len()).sum() {
            0 => phase.because(description),
            all => phase.because(format!("{description}, on {} of {}", members.len(), counted(all, "server"))),
        }
    }

    fn sections(&self, max_bytes: usize) -> impl Iterator<Item = String> {
        self.folded.iter().map(move |(finding, members)| {
            let (place, names) = match members.len() {
                0 => Default::default(),
                count => (format!(" on {}", counted(count, "server")), format!("{}\n\n", code(&some_of(members)))),
            };
            let (target, verdict) = (&self.target, finding.verdict().description);
            format!("### `{target}`{place}: {verdict}\n\n{names}{}", finding.details(max_bytes))
        })
    }
}

/// The same findings give the same text, so that the comment is edited only when there is news.
pub fn comment(head: &CommitId, findings: &[Findings]) -> String {
    let count: usize = findings.iter().map(|findings| findings.folded.len()).sum();
    let share = (MAX_BYTES / count.max(1)).saturating_sub(FRAME_BYTES);
    let sections = findings.iter().flat_map(|findings| findings.sections(share));
    let (sections, left_out) = fitting(sections, MAX_BYTES);
    let caveat =
        "Nothing was applied. Variables, files and commands are compared with the branch, not with the server.";
    format!("{sections}{}<sub>The plan of merging {}. {caveat}</sub>\n", more(left_out), head.short())
}

impl Finding {
    /// It holds no foreign text.
    fn verdict(&self) -> CommitStatus {
        match self {
            Self::Plan(plan) => {
                let changes = match plan.actions.len() {
                    0 => "No changes".to_owned(),
                    count => format!("{} to make", counted(count, "change")),
                };
                let changes = match plan.actions.iter().filter(|change| change.removes).count() {
                    0 => changes,
                    count => format!("{changes}, with {}", counted(count, "removal")),
                };
                match plan.count(NoteKind::Blocked) {
                    _ if !self.is_whole() => Phase::Waiting.because(format!("{changes}, as far as could be read")),
                    0 => Phase::Success.because(changes),
                    blocked => Phase::Success.because(format!("{changes}; {blocked} blocked")),
                }
            }
            Self::Invalid(_) => Phase::Failure.because("The merged manifest is invalid"),
            Self::Conflict(_) => Phase::Failure.because("Not planned, because it conflicts with the branch"),
            Self::Unplannable(_) => Phase::Failure.because("Could not be planned"),
            Self::ServerUnread => Phase::Waiting.because("Not planned yet, because the server cannot be read"),
        }
    }

    /// Whether planning again could not tell more.
    fn is_whole(&self) -> bool {
        match self {
            Self::Plan(plan) => plan.count(NoteKind::Unread) + plan.count(NoteKind::Busy) == 0,
            Self::ServerUnread => false,
            Self::Invalid(_) | Self::Conflict(_) | Self::Unplannable(_) => true,
        }
    }

    fn details(&self, max_bytes: usize) -> String {
        match self {
            Self::Plan(plan) => tables(&plan.actions, max_bytes * 3 / 4) + &list(notes(plan), max_bytes / 4),
            Self::Invalid(faults) => list(faults.to_string().lines().map(code), max_bytes),
            Self::Conflict(paths) => {
                let paths = list(paths.iter().map(|path| code(path)), max_bytes);
                format!("Both changed these paths. Merge the branch into the pull request, or rebase it.\n\n{paths}")
            }
            Self::Unplannable(reason) => list([code(reason)], max_bytes),
            Self::ServerUnread => "The agent will try again. Its log has the reason.\n".into(),
        }
    }
}

/// The removals come first, and have the first call on the room.
fn tables(changes: &[ChangeView], max_bytes: usize) -> String {
    let (removals, others): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.removes);
    let first = table("**Removal**", &removals, max_bytes);
    let rest = table("Change", &others, max_bytes.saturating_sub(first.len()));
    first + &rest
}

fn table(heading: &str, changes: &[&ChangeView], max_bytes: usize) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let (rows, left_out) = fitting(changes.iter().copied().map(row), max_bytes);
    format!("| {heading} | Resource | Details |\n|---|---|---|\n{rows}\n{}", more(left_out))
}

fn row(change: &ChangeView) -> String {
    let lines = change.lines();
    let mut details: Vec<_> = lines.iter().take(LINES_IN_A_CELL).map(|line| code(line)).collect();
    if lines.len() > LINES_IN_A_CELL {
        details.push(format!("and {} more", lines.len() - LINES_IN_A_CELL));
    }
    if !change.token_lacks.is_empty() {
        details.push(format!("**The agent's token lacks** {}", code(&change.token_lacks.join(", "))));
    }
    details.extend(change.doubt.iter().map(|doubt| format!("**Waits for approval:** {}", code(doubt))));
    details.extend(change.frozen.iter().map(|reason| format!("**Held by a freeze:** {}", code(reason))));
    format!("| `{}` | {} | {} |", change.kind, code(&change.qualified_target()), details.join("<br>"))
}

fn notes(plan: &PlanView) -> impl Iterator<Item = String> {
    let line = |note: &Note| match note.kind {
        // What else runs on the server is no business of the pull request's.
        NoteKind::Unmanaged => None,
        NoteKind::Unread => Some(format!("unread: {}", code(&note.about.to_string()))),
        kind => Some(format!("{}: {}", kind.as_str().replace('_', " "), code(&note.to_string()))),
    };
    plan.notes.iter().filter_map(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_fits_however_much_was_found() {
        let head = "a".repeat(40).parse().unwrap();
        for targets in [1, 7, 1000] {
            let finding = Finding::Conflict(vec!["😀".repeat(400); 100]);
            let mut findings = Findings::of("t".parse().unwrap());
            findings.add(finding, None);
            let text = comment(&head, &vec![findings; targets]);
            assert!(text.len() < 61_000 && text.contains("more, which do not fit"), "{}", text.len());
        }
    }
}
