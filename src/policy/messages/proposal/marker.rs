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

    /// Whether a branch's head is the agent's own work. `last` is the marker of the last pull request from it.
    ///
    /// A commit is made before a marker can name it, so it names the marker that it follows. A person who amends it
    /// later keeps that line, but by then the marker is another.
    pub fn vouches(last: Option<&Self>, head: &CommitId, message: &str) -> bool {
        let follows = message.lines().find_map(|line| line.strip_prefix(TRAILER)?.split_once(" after "));
        match last {
            Some(last) => last.head == *head || follows.is_some_and(|(_, earlier)| earlier == last.head.short()),
            None => follows.is_some(),
        }
    }

    pub(super) fn trailer(content: &str, earlier: Option<&Self>) -> String {
        format!("{TRAILER}{content} after {}", earlier.map_or("none", |earlier| earlier.head.short()))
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
