//! What a member of a group waits for, while it may not take a commit.

use super::{Deferral, Hold, Reason};
use crate::model::names::{Commit, CommitId, ConfigName};
use crate::policy::rollout::{Access, Turn};

pub struct OutOfTurn<'a> {
    pub group: &'a ConfigName,
    /// The commit that it waits for.
    pub wanted: &'a CommitId,
    pub turn: Option<Turn<'a>>,
}

impl OutOfTurn<'_> {
    pub fn defer(&self, meanwhile: Commit) -> Deferral {
        Deferral { hold: self.hold(), meanwhile }
    }

    /// It names no wave, so that a member which has not been reached need not hear of each.
    pub(super) fn hold(&self) -> Hold {
        let (group, wanted) = (self.group, self.wanted.short());
        let (message, is_final) = match self.turn.map(|turn| (&turn.commit.id, turn.access)) {
            Some((commit, Access::Stopped(why))) if commit == self.wanted => {
                (format!("the rollout of {wanted} has stopped: {why}"), true)
            }
            Some((commit, Access::Withdrawn)) if commit == self.wanted => {
                (format!("the rollout of {wanted} is withdrawn, since git has taken it back"), false)
            }
            Some((commit, _)) if commit == self.wanted => {
                (format!("the rollout of {wanted} has not reached this server yet"), false)
            }
            Some((commit, Access::NotYet | Access::Open)) => {
                (format!("{wanted} waits for the rollout of {} to end", commit.short()), false)
            }
            _ => (format!("{group} has not begun to roll {wanted} out"), false),
        };
        Hold { is_final, ..Hold::new(Reason::Rollout, message) }
    }
}
