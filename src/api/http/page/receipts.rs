//! What came of the latest acts. One may end, or be refused, long after its browser was sent back to the target.

use std::collections::VecDeque;

use askama::Template;
use askama::filters::HtmlSafe;
use parking_lot::Mutex;

use super::parts::{Lines, Tone};
use super::visit::Visit;
use crate::api::control::Reply;
use crate::daemon::Refusal;
use crate::model::names::ConfigName;
use crate::policy::target::OutcomeStatus;

const KEPT: usize = 100;

#[derive(Default)]
pub struct Receipts(Mutex<VecDeque<Slip>>);

struct Slip {
    number: u64,
    viewer: Option<String>,
    target: ConfigName,
    /// Such as "Restart shop.example.com".
    act: String,
    tone: Tone,
    result: &'static str,
    lines: Vec<String>,
}

#[derive(Template)]
#[template(path = "receipt.html", whitespace = "minimize")]
pub struct Receipt {
    tone: Tone,
    title: String,
    lines: Lines,
}

impl HtmlSafe for Receipt {}

impl Receipts {
    /// Gives its number, which is random so that one of another agent, or of an earlier run, finds nothing.
    pub fn open(&self, visit: &Visit, target: &ConfigName, act: String) -> u64 {
        let (number, viewer, target) = (fastrand::u64(..), visit.viewer.name().map(String::from), target.clone());
        let mut slips = self.0.lock();
        slips.push_front(Slip { number, viewer, target, act, tone: Tone::Busy, result: "under way", lines: vec![] });
        slips.truncate(KEPT);
        number
    }

    pub fn settle(&self, number: u64, answer: &Result<Reply, Refusal>) {
        if let Some(slip) = self.0.lock().iter_mut().find(|slip| slip.number == number) {
            (slip.tone, slip.result, slip.lines) = match answer {
                Ok(reply) => result_of(reply),
                Err(refusal) => (Tone::Bad, "refused", vec![refusal.message.clone()]),
            };
        }
    }

    /// The one that the address names, if it is this viewer's and of this target.
    pub fn shown(&self, visit: &Visit, target: &ConfigName) -> Option<Receipt> {
        let (wanted, slips) = ((visit.wishes.receipt?, visit.viewer.name(), target), self.0.lock());
        let slip = slips.iter().find(|slip| (slip.number, slip.viewer.as_deref(), &slip.target) == wanted)?;
        let title = format!("{}: {}", slip.act, slip.result);
        Some(Receipt { tone: slip.tone, title, lines: Lines::new(&slip.lines, 4) })
    }
}

fn result_of(reply: &Reply) -> (Tone, &'static str, Vec<String>) {
    let undone = reply.outcomes.iter().filter(|outcome| !outcome.status.is_done());
    let lines: Vec<_> = undone.map(|each| format!("{} ({}): {}", each.work, each.status, each.message)).collect();
    if reply.outcomes.iter().any(|outcome| outcome.status == OutcomeStatus::Failed) {
        (Tone::Bad, "failed", lines)
    } else if !lines.is_empty() {
        (Tone::Caution, "not all is done", lines)
    } else if reply.was_idle {
        (Tone::Plain, "there was nothing to do", lines)
    } else {
        (Tone::Plain, "done", reply.backup.iter().map(|backup| format!("The backup is `{backup}`.")).collect())
    }
}
