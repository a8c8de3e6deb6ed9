//! The restarts and redeployments that people have asked for. They have a pass to themselves.

use super::Convergence;
use crate::adapters::noust::Api;
use crate::plan::{Invalidation, Request};
use crate::policy::gates::Admitted;
use crate::policy::target::{Action, Event, Problem};
use crate::reconcile::pass::gatekeeper::Proposal;
use crate::reconcile::pass::{Context, server_problem};
use crate::reconcile::server::WriterLock;

impl Convergence<'_> {
    /// The proposal must have been before the gates. Nothing of it is written.
    pub(super) async fn grant_requests(
        &mut self,
        proposal: &Proposal,
        lock: Option<WriterLock>,
    ) -> Result<(), Problem> {
        let lock = match lock.or_else(|| self.context.target.server.try_lock()) {
            None => self.await_lock(proposal).await?,
            held => held,
        };
        for (request, actions) in std::mem::take(&mut self.requests) {
            let admitted = match lock {
                Some(_) => self.admit(&request, proposal).await?,
                None => Err("the agent is stopping, or its configuration has changed".into()),
            };
            match admitted {
                Ok(admitted) => self.grant(request, actions, proposal, &admitted).await?,
                Err(why) => drop(self.report.answers.insert(request, Err(why))),
            }
        }
        Ok(())
    }

    /// Unlike a plan, a request is not overtaken by a commit that comes meanwhile.
    async fn await_lock(&mut self, proposal: &Proposal) -> Result<Option<WriterLock>, Problem> {
        let Context { cell, target, .. } = self.context;
        self.gatekeeper.is_queued = true;
        self.gatekeeper.evaluate(proposal, self.state)?;
        self.state.publish(None);
        let lock = tokio::select! {
            biased;
            () = cell.outlives(target) => None,
            lock = target.server.lock() => Some(lock),
        };
        self.gatekeeper.is_queued = false;
        self.gatekeeper.evaluate(proposal, self.state)?;
        Ok(lock)
    }

    /// By how the application stands at this moment. The inner error is why it is refused.
    async fn admit(&mut self, request: &Request, proposal: &Proposal) -> Result<Result<Admitted, String>, Problem> {
        let stale = Invalidation::application(&request.application).into_iter().chain([Invalidation::Activity]);
        self.session.forget(&Vec::from_iter(stale));
        let activation = self.session.requested(request).await.map_err(server_problem)?;
        Ok(activation.and_then(|activation| self.gatekeeper.admit_request(activation, proposal, self.state)))
    }

    async fn grant(
        &mut self,
        request: Request,
        actions: Vec<Action>,
        proposal: &Proposal,
        admitted: &Admitted,
    ) -> Result<(), Problem> {
        // The server's audit log is not to credit it to a commit.
        let (mark, reason) =
            (format!("noust-agent-{}", request.kind.command()), actions.iter().find_map(|one| one.reason.clone()));
        let api = Api::new(self.context.target.client.clone(), self.session.desired.clone(), mark).because(reason);
        // They are stored with the trial, before the write.
        for action in actions {
            let Action { command, subject, by, reason, .. } = &action;
            tracing::info!(command, subject, by, reason, "command");
            self.state.record([self.context.entry(Event::Command(action))]);
        }
        let (usual, earlier) = (std::mem::replace(&mut self.session.api, api), self.report.outcomes.len());
        let applied = self.apply(proposal, admitted).await;
        self.session.api = usual;
        let outcomes = self.report.outcomes[earlier..].to_vec();
        self.report.answers.insert(request, Ok(outcomes));
        applied
    }
}
