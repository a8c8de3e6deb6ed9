//! What a group proves for the targets that come `after` it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Group, RolloutState};
use crate::model::names::CommitId;
use crate::policy::gates::Proof;
use crate::policy::target::Status;

impl RolloutState {
    /// Newest first.
    pub fn proved_for(&self, span: Duration) -> &[CommitId] {
        self.proved.iter().find(|(asked, _)| *asked == span).map_or(&[], |(_, commits)| commits)
    }

    /// A member that a person holds need not prove anything. One that is down must: the commit may be the cause.
    pub(super) fn take_proofs(&mut self, group: &Group, statuses: &[Status]) {
        let is_free = |status: &&Status| status.controls.suspension.is_none() && status.controls.pin.is_none();
        let witnesses: Vec<_> = statuses.iter().filter(is_free).map(|status| &status.state.soaks).collect();
        let spare = group.pace.max_failures().min(witnesses.len().saturating_sub(1));
        let proved = |span: Duration| {
            let is_proved = |commit: &&CommitId| {
                let mut lacking = witnesses.iter().filter(|soaks| soaks.proof(commit, span) != Proof::Given);
                !witnesses.is_empty() && lacking.nth(spare).is_none()
            };
            (span, self.finished.iter().filter(is_proved).cloned().collect())
        };
        let spans: BTreeSet<_> = group.followers.iter().map(|(_, span)| *span).collect();
        self.proved = spans.into_iter().map(proved).collect();
    }
}
