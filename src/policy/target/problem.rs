//! Why a pass did not get through.

use serde::{Deserialize, Serialize};

use crate::documents::yaml::keywords;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    /// Waiting cannot cure it.
    #[serde(default, rename = "final")]
    pub is_final: bool,
}

keywords! {
    pub enum ProblemKind {
        Starting = "starting",
        Repository = "repository",
        Server = "server",
        TokenRefused = "token_refused",
        Signature = "signature",
        Manifest = "manifest",
        Secret = "secret",
        TokenLacks = "token_lacks",
        Store = "store",
        /// No agent is known to hold its server.
        Unheld = "unheld",
    }
}

impl ProblemKind {
    pub fn because(self, message: impl ToString) -> Problem {
        let is_final = !matches!(self, Self::Starting | Self::Unheld | Self::Repository | Self::Server);
        Problem { kind: self, message: message.to_string(), is_final }
    }

    /// Whether the agent cannot see, as against seeing something wrong.
    pub fn blinds(self) -> bool {
        matches!(self, Self::Starting | Self::Unheld | Self::Repository | Self::Server | Self::TokenRefused)
    }
}

impl Problem {
    /// For the readers of a repository, who need not know the agent's hosts and paths.
    pub fn in_public(&self) -> &str {
        match self.kind {
            ProblemKind::Repository => "the agent cannot fetch the repository",
            ProblemKind::Server | ProblemKind::TokenRefused => "the agent cannot read all of the server",
            ProblemKind::Secret => "a secret cannot be read; `noust-agent status` says which",
            ProblemKind::Store => "the agent cannot write its state",
            ProblemKind::Starting
            | ProblemKind::Unheld
            | ProblemKind::Signature
            | ProblemKind::Manifest
            | ProblemKind::TokenLacks => &self.message,
        }
    }
}
