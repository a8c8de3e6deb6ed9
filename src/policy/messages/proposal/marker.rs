//! What the agent knows of a pull request of its own. It is kept in the pull request, so that it outlasts the store.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::names::CommitId;

const OPENING: &str = "<!-- proposal ";
const CLOSING: &str = " -->";
const TRAILER: &str = "Proposal: ";

/// Later releases read it, so a field may be added with a default but never renamed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    /// The agent's commit. With any other head, a person has pushed.
    pub head: CommitId,
    pub content: String,
    pub fit: String,
    pub words: String,
    pub offers: Vec<String>,
    /// It was the agent that closed it.
    pub is_withdrawn: bool,
}

impl Marker {
    /// It has a line to itself, which no foreign text has.
    pub fn find(body: &str) -> Option<Self> {
        serde_json::from_str(
            body.lines().find_map(|line| line.trim_end().strip_prefix(OPENING)?.strip_suffix(CLOSING))?,
        )
        .ok()
    }

    /// What the pull request is to say once the agent has closed it.
    pub fn withdrawing(&self, body: &str) -> String {
        let rest: Vec<_> = body.lines().filter(|line| !line.starts_with(OPENING)).collect();
        let marker = Self { is_withdrawn: true, ..self.clone() };
        format!("{marker}\n\n**Closed by the agent: there is no longer anything to propose.**\n{}\n", rest.join("\n"))
    }
}

/// The agent's last pull request from a branch.
#[derive(Debug, Clone, Copy)]
pub enum Predecessor<'a> {
    None,
    Marked(&'a Marker),
    /// A person has removed the marker of the one with this number.
    Unmarked(u64),
}

impl Predecessor<'_> {
    /// Whether the branch's head is the agent's own work.
    ///
    /// A commit is made before a marker can name it, so it names the pull request that it follows. A person who amends
    /// it later keeps that line, but by then the predecessor is another.
    pub fn vouches(self, head: &CommitId, message: &str) -> bool {
        let follows = message.lines().find_map(|line| line.strip_prefix(TRAILER)?.split_once(" after "));
        match self {
            Self::None => follows.is_some(),
            Self::Marked(marker) if marker.head == *head => true,
            Self::Marked(_) | Self::Unmarked(_) => follows.is_some_and(|(_, earlier)| earlier == self.name()),
        }
    }

    pub(super) fn trailer(self, content: &str) -> String {
        format!("{TRAILER}{content} after {}", self.name())
    }

    fn name(self) -> String {
        match self {
            Self::None => "none".into(),
            Self::Marked(marker) => marker.head.short().into(),
            Self::Unmarked(number) => format!("pull request {number}"),
        }
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OPENING}{}{CLOSING}", serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// It takes no key, since it must outlast the store, and is only of what the pull request shows anyway.
pub fn fingerprint(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let hash = parts.into_iter().fold(Sha256::new(), |hash, part| hash.chain_update(Sha256::digest(part)));
    hex::encode(&hash.finalize()[..8])
}
