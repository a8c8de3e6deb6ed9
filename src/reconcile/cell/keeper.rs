//! Which agent runs a target's passes. Where it is another, the cell repeats what that one has published.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Shared, TargetCell};
use crate::adapters::cluster::Lease;
use crate::policy::cluster::AgentId;
use crate::policy::gates::Controls;
use crate::policy::target::{Status, TargetState};

#[derive(Clone)]
pub enum Keeper {
    Here(Tenure),
    /// `contact` is this agent's own lease: without it, the news may be old.
    Elsewhere {
        agent: AgentId,
        status: Arc<Status>,
        contact: Lease,
    },
    Nobody,
}

/// This agent's time as the holder of a server.
#[derive(Clone)]
pub struct Tenure {
    pub lease: Lease,
    /// Its name, where several share a store.
    pub agent: Option<String>,
    /// After this no write starts, and the passes end.
    pub winding_down: CancellationToken,
}

impl Keeper {
    /// `own` is what the cell itself has, which is the last that was heard where nobody holds it.
    pub(super) fn status(&self, own: Status) -> Status {
        match self {
            Self::Here(Tenure { lease, agent, .. }) if lease.holds() => Status { agent: agent.clone(), ..own },
            Self::Elsewhere { status, contact, .. } if contact.holds() => Status::clone(status),
            _ => own.unheld("no agent is known to hold its server"),
        }
    }
}

impl TargetCell {
    pub fn keeper(&self) -> Keeper {
        self.shared.borrow().keeper.clone()
    }

    /// While this agent holds the target.
    pub fn tenure(&self) -> Option<Tenure> {
        match self.keeper() {
            Keeper::Here(tenure) if tenure.lease.holds() => Some(tenure),
            _ => None,
        }
    }

    /// It starts as after a restart: with what is stored, and with no head until the next fetch.
    pub fn take(&self, tenure: Tenure, controls: Controls) {
        self.start_over(Keeper::Here(tenure), Arc::default(), controls);
        self.inbox.set_open(true);
    }

    pub fn let_go(&self) {
        self.inbox.set_open(false);
        self.start_over(Keeper::Nobody, self.state(), self.controls());
    }

    /// A status that names no agent is the last word of one that has let go.
    pub fn repeat(&self, agent: AgentId, status: Status, contact: Lease) {
        if matches!(self.keeper(), Keeper::Here(_)) {
            return;
        }
        let (state, controls) = (status.state.clone(), status.controls.clone());
        let keeper = match status.agent {
            Some(_) => Keeper::Elsewhere { agent, status: Arc::new(status), contact },
            None => Keeper::Nobody,
        };
        self.start_over(keeper, state, controls);
    }

    fn start_over(&self, keeper: Keeper, state: Arc<TargetState>, controls: Controls) {
        self.shared.send_modify(|shared| {
            let head = shared.head.take().filter(|_| !matches!(keeper, Keeper::Here(_)));
            let (description, is_retired) = (state.description(), shared.is_retired);
            *shared =
                Shared { keeper, head, state, description, is_retired, ..Shared::new(shared.target.clone(), controls) };
        });
    }
}
