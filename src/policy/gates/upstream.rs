//! What a commit waits for, while a target that comes before has still to prove it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Hold, Proof, Reason};
use crate::model::names::{Commit, CommitId, ConfigName};

/// A target that has still to prove the commit.
pub struct Upstream {
    pub name: ConfigName,
    pub commit: CommitId,
    pub span: Duration,
    pub proof: Proof,
    pub trouble: Option<Trouble>,
}

/// Why the commit is not live there.
pub struct Trouble {
    /// Goes on from "it".
    pub words: String,
    pub is_final: bool,
}

/// The newest commit waits, and the target is at an earlier one meanwhile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Deferral {
    /// Of the newest commit. It holds no write for the earlier one.
    pub hold: Hold,
    pub meanwhile: Commit,
}

impl Upstream {
    /// Of several, the one with the greatest is the one to tell of.
    pub fn gravity(&self) -> impl Ord + use<> {
        (self.trouble.as_ref().map(|trouble| trouble.is_final), self.proof)
    }

    pub fn defer(&self, meanwhile: Commit) -> Deferral {
        Deferral { hold: self.hold(), meanwhile }
    }

    pub(super) fn hold(&self) -> Hold {
        let Self { name, commit, span, proof, trouble } = self;
        let (commit, span) = (commit.short(), humantime::format_duration(*span));
        let why = trouble.as_ref().map(|trouble| format!(": it {}", trouble.words)).unwrap_or_default();
        let hold = Hold::new(Reason::After, format!("{name} has not yet been live on {commit} for {span}{why}"));
        let until = if let Proof::DueAt(end) = proof { Some(*end) } else { None };
        Hold { is_final: trouble.as_ref().is_some_and(|trouble| trouble.is_final), ..hold.until(until) }
    }
}
