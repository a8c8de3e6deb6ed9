use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::documents::yaml::keywords;
use crate::model::names::{Commit, CommitId, Site};
use crate::plan::{ChangeView, Kind, PendingActivations, PlanView, Schedules};
use crate::policy::gates::{FlapTracker, Hold, Soaks, backoff};

/// Stored as it is serialised, so a field may be added but never renamed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetState {
    /// The address of the server that all of this is about.
    pub server: String,
    /// The newest commit of the reference.
    pub fetched: Option<Commit>,
    /// The commit of `plan`: the fetched one, or the pinned one.
    pub planned: Option<Commit>,
    /// The last commit that left nothing to do.
    pub applied: Option<Commit>,
    pub anchor: Option<Anchor>,
    /// The last commit that the target named in `after` had proved.
    pub promoted: Option<CommitId>,
    /// A fingerprint of the commit and the secrets. When it changes, everything may be tried again.
    pub inputs: String,

    pub plan: Option<PlanView>,
    /// The plan's, but never lowered by one that could not see all of the server.
    pub counts: BTreeMap<Kind, usize>,
    /// Restarts and deployments that are due.
    pub due: Vec<String>,
    pub awaiting: Option<Awaiting>,
    pub holds: BTreeSet<Hold>,
    /// Why the last pass did not get through.
    pub problem: Option<Problem>,

    /// By step.
    pub failures: BTreeMap<String, Failure>,
    /// Steps that a second person turned down, with the explanation.
    pub rejections: BTreeMap<String, String>,
    pub jobs: Vec<RunningJob>,
    pub debts: PendingActivations,
    pub schedules: Schedules,
    pub repeats: FlapTracker,
    pub soaks: Soaks,
    /// The resources that its manifest describes.
    pub claims: BTreeSet<String>,
    /// The applications that its manifest describes, whether or not the target applies.
    pub applications: BTreeSet<String>,
    /// Those of them that the server listed when `plan` was made.
    pub found: BTreeSet<String>,

    /// When all of the server was last read.
    pub checked_at: Option<DateTime<Utc>>,
    pub out_of_sync_since: Option<DateTime<Utc>>,
    pub token_expires_at: Option<DateTime<Utc>>,
}

/// The commit that later ones must descend from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    /// The repository and the reference. Following another is no rewrite.
    pub source: String,
    pub commit: CommitId,
}

/// Exactly what approving `digest` would apply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Awaiting {
    pub digest: String,
    pub actions: Vec<ChangeView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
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
    }
}

impl ProblemKind {
    pub fn because(self, message: impl ToString) -> Problem {
        Problem { kind: self, message: message.to_string() }
    }

    /// Whether the agent cannot see, as against seeing something wrong.
    pub fn blinds(self) -> bool {
        matches!(self, Self::Starting | Self::Repository | Self::Server | Self::TokenRefused)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    pub at: DateTime<Utc>,
    pub tries: u32,
    /// `None` when it needs a person.
    pub retry_at: Option<DateTime<Utc>>,
}

/// A job that we started and have not seen end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunningJob {
    pub step: String,
    pub site: Site,
    pub id: String,
}

impl TargetState {
    /// `retry` is the first wait, for a failure that may pass.
    pub fn fail(&mut self, step: &str, message: &str, retry: Option<Duration>, now: DateTime<Utc>) {
        let tries = self.failures.get(step).map_or(0, |failure| failure.tries).saturating_add(1);
        let retry_at = retry.map(|first| now + backoff(first, tries));
        self.failures.insert(step.into(), Failure { message: message.into(), at: now, tries, retry_at });
    }

    /// The failed steps that are not to be tried now.
    pub fn parked(&self, now: DateTime<Utc>) -> BTreeSet<String> {
        self.failures
            .iter()
            .filter(|(_, failure)| failure.retry_at.is_none_or(|at| now < at))
            .map(|(step, _)| step.clone())
            .collect()
    }

    /// After a new commit, a new secret or a person's word at `asked_at`, which says nothing of later failures.
    pub fn start_afresh(&mut self, asked_at: DateTime<Utc>) {
        for (step, failure) in self.failures.extract_if(.., |_, failure| failure.at <= asked_at) {
            // After a passing failure, the deployment that was asked for may still be running.
            if let Some(debt) = step
                .split_once(' ')
                .filter(|_| failure.retry_at.is_none())
                .and_then(|(_, debtor)| self.debts.get_mut(debtor))
            {
                *debt = debt.clone().unasked();
            }
        }
        self.rejections.clear();
        self.repeats = FlapTracker::default();
    }
}
