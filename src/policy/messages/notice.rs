//! One notification, whoever receives it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::text::{counted, fitting, inert};
use crate::documents::yaml::keywords;
use crate::model::names::{Commit, ConfigName, NodeName, Site};
use crate::policy::verification::Breakage;

const MAX_LINE_CHARS: usize = 300;
/// Of an application's log, in a chat.
const LOG_LINES: usize = 6;

keywords! {
    pub enum NoticeEvent {
        Drift = "drift",
        Applied = "applied",
        Failed = "failed",
        Approval = "approval",
        Recovered = "recovered",
    }
}

/// It is stored, and sent to a JSON receiver, as it is serialised: a field may be added but never renamed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub event: NoticeEvent,
    pub target: ConfigName,
    /// Of a group: that of its first member.
    pub server: ConfigName,
    /// Only of a group: how many it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub servers: Option<usize>,
    pub at: DateTime<Utc>,
    pub commit: Option<Commit>,
    pub reason: Option<String>,
    pub changes: Vec<NoticedChange>,
    /// How many changes are not listed.
    pub more_changes: usize,
    /// The verification that has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken: Option<Box<Breakage>>,
    /// What a person has to run.
    pub command: Option<String>,
    /// For drift whose authors are still to be looked up: when the server was last known to be without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoticedChange {
    pub kind: String,
    pub resource: String,
    pub node: Option<NodeName>,
    pub summary: String,
    /// For drift: whose calls or commands in the audit log could have caused it.
    pub changed_by: Vec<String>,
}

impl Notice {
    /// ASCII, with no foreign text.
    pub fn title(&self) -> String {
        let what = match self.event {
            NoticeEvent::Drift => "drift found",
            NoticeEvent::Applied => "applied",
            NoticeEvent::Failed => "failed",
            NoticeEvent::Approval => "waiting for approval",
            NoticeEvent::Recovered => "recovered",
        };
        let place = self.servers.map_or_else(|| self.server.to_string(), |count| counted(count, "server"));
        format!("{} on {place}: {what}", self.target)
    }

    /// Lines of inert text, which may exceed `max_bytes` by one short last line.
    pub fn body(&self, max_bytes: usize) -> String {
        let commit = self.commit.iter().map(|commit| format!("commit {}: {}", commit.id.short(), commit.subject));
        // Each of a breakage's parts has a line, so that none is cut off.
        let parts = if self.broken.is_some() { usize::MAX } else { 1 };
        let reason = self.reason.iter().flat_map(|reason| reason.splitn(parts, "; ")).map(String::from);
        let log = self.broken.iter().flat_map(|broken| &broken.log[broken.log.len().saturating_sub(LOG_LINES)..]);
        let lines = commit
            .chain(reason)
            .chain(self.changes.iter().map(NoticedChange::line))
            .chain(log.map(|line| format!("| {line}")));
        let (text, left_out) = fitting(lines.map(|line| inert(&line, MAX_LINE_CHARS)), max_bytes);
        match left_out + self.more_changes {
            0 => text,
            more => format!("{text}and {more} more\n"),
        }
    }
}

impl NoticedChange {
    fn line(&self) -> String {
        let mut line = format!("{} {}", self.kind, Site(self.node.clone()).qualify(&self.resource));
        if !self.changed_by.is_empty() {
            line += &format!(" (changed by {})", self.changed_by.join(" or "));
        }
        if !self.summary.is_empty() {
            line += &format!(": {}", self.summary);
        }
        line
    }
}
