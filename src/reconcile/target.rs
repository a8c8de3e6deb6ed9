//! One unattended target. Whatever woke it, it runs the same pass.

mod admit;
mod conclude;
mod decide;
mod journal;
mod load;
mod news;
mod sweep;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use admit::blocking;
use chrono::{DateTime, Utc};
use journal::ApplyRecorder;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{ApplyOptions, ManifestSource, Services, Session};
use crate::adapters::git::TrustedKeys;
use crate::adapters::noust::{ApiError, Cause, Client, Subscription};
use crate::adapters::secret_stores::Grant;
use crate::adapters::store::StoredTarget;
use crate::config;
use crate::documents::compose::Choices;
use crate::model::names::{Commit, CommitId, ConfigName};
use crate::plan::{ChangeView, Invalidation, ManagedFields};
use crate::policy::gates::{Admitted, Approval, Hold, Pin, Reason};
use crate::policy::target::{Applying, Identity, Outcome, Problem, ProblemKind, Status, TargetState, Trigger};

/// A target's configuration with all that it names, ready for use.
pub struct ResolvedTarget {
    pub identity: Identity,
    pub config: config::Target,
    pub source: ManifestSource,
    /// The repository and the reference, as one text.
    pub origin: String,
    pub trusted_keys: Option<TrustedKeys>,
    pub grant: Grant,
    pub client: Arc<Client>,
    /// Whether the server's feeds of changes are followed.
    pub follows: bool,
    /// Held while writing to the server.
    pub writer: Arc<tokio::sync::Mutex<()>>,
    /// How long the targets that come after this one want a commit proved.
    pub soak_spans: Vec<Duration>,
}

impl ResolvedTarget {
    pub fn choices(&self) -> Choices {
        self.config.choices(&self.identity.name)
    }
}

/// What the last fetch found for a target.
#[derive(Debug, Clone, PartialEq)]
pub struct Head {
    /// As in [`ResolvedTarget`]: after a reload, a head may be of another reference.
    pub origin: String,
    pub commit: Result<Commit, String>,
}

/// Why a pass runs, and what to look at again.
#[derive(Debug, Default)]
pub struct Wake {
    pub triggers: BTreeSet<Trigger>,
    pub stale: BTreeSet<Invalidation>,
    pub head: Option<Head>,
    /// When a person asked for all that had failed to be tried again.
    pub afresh: Option<DateTime<Utc>>,
    pub approval: Option<Approval>,
}

#[derive(Debug, Clone, Default)]
pub struct PassReport {
    pub outcomes: Vec<Outcome>,
    /// Whether the approval that came with the wake named the plan as it is.
    pub approval_matched: bool,
    /// The changes that the pass found before it did anything.
    pub found: Vec<ChangeView>,
}

pub struct Reconciler {
    name: ConfigName,
    services: Arc<Services>,
    stop: CancellationToken,
    record: TargetState,
    /// As it is in the store.
    saved: Arc<TargetState>,
    saved_settled: ManagedFields,
    head: Option<Head>,
    session: Option<Session>,
    /// The commit, the path and the choices that the session's manifest was composed from.
    loaded: Option<(CommitId, String, Choices)>,
    /// What holds the whole target in this pass, for the sake of its commit.
    commit_holds: Vec<Hold>,
    /// The pin by which this pass chose its commit.
    pin: Option<Pin>,
    /// The files of this host that the last pass read.
    pub files: Vec<PathBuf>,
    subscriptions: Vec<Subscription>,
    /// News that came during the last apply.
    unheard: Vec<Invalidation>,
    sweep: Option<sweep::Sweep>,
    sweeps: u32,
    /// All of the server has been read since `checked_at`.
    read_whole: bool,
    /// Passes in a row that did not get through.
    troubled: u32,
    /// The last pass left something that it may do.
    has_more: bool,
    /// What the last pass in the history found.
    last_finding: String,
}

impl Reconciler {
    pub fn new(
        target: &ResolvedTarget,
        memory: StoredTarget,
        services: Arc<Services>,
        stop: CancellationToken,
    ) -> Self {
        let StoredTarget { mut record, controls, settled } = memory;
        let (saved, last_finding) = (Arc::new(record.clone()), conclude::finding(&record));
        record.soaks.lose_sight();
        record.problem = Some(ProblemKind::Starting.because("the agent has just started"));
        services.registry.post(Status {
            identity: target.identity.clone(),
            record: Arc::new(record.clone()),
            controls,
            controls_are_saved: true,
            applying: None,
        });
        Self {
            name: target.identity.name.clone(),
            services,
            stop,
            record,
            saved,
            saved_settled: settled,
            head: None,
            session: None,
            loaded: None,
            commit_holds: Vec::new(),
            pin: None,
            files: Vec::new(),
            subscriptions: Vec::new(),
            unheard: Vec::new(),
            sweep: None,
            sweeps: 0,
            read_whole: true,
            troubled: 0,
            has_more: false,
            last_finding,
        }
    }

    pub async fn pass(&mut self, target: &Arc<ResolvedTarget>, mut wake: Wake) -> PassReport {
        let started = Instant::now();
        let mut report = PassReport::default();
        self.head = wake.head.take().or(self.head.take()).filter(|head| head.origin == target.origin);
        self.follow_server(target);
        wake.stale.extend(self.heard());
        if let Some(session) = &mut self.session {
            self.read_whole |= wake.stale.contains(&Invalidation::Configuration);
            session.observation.forget_failures();
            session.forget(&wake.stale.iter().cloned().collect::<Vec<_>>());
            session.observation.age();
        }
        if let Some(asked_at) = wake.afresh {
            self.record.start_afresh(asked_at);
        }
        self.record.problem = self.attempt(target, &mut wake, &mut report).await.err();
        self.conclude(target, &wake.triggers, &report, started.elapsed());
        report
    }

    /// What is remembered of one server says nothing of another.
    fn follow_server(&mut self, target: &ResolvedTarget) {
        let server = target.client.endpoint.url.to_string();
        if self.record.server != server {
            if !self.record.server.is_empty() {
                self.record = TargetState { anchor: self.record.anchor.take(), ..TargetState::default() };
                (self.session, self.saved_settled) = (None, ManagedFields::default());
            }
            self.record.server = server;
        }
    }

    async fn attempt(
        &mut self,
        target: &Arc<ResolvedTarget>,
        wake: &mut Wake,
        report: &mut PassReport,
    ) -> Result<(), Problem> {
        self.has_more = false;
        let admission = self.admit(target).await?;
        let mut session = self.load(target, &admission).await?;
        self.subscribe(target, &session).await;
        session.api = session.api.in_background(wake.triggers.iter().all(|trigger| trigger.is_routine()));
        let result = self.converge(target, &mut session, admission.unreachable, wake.approval.take(), report).await;
        if result.as_ref().is_err_and(|problem| matches!(problem.kind, ProblemKind::Server | ProblemKind::TokenRefused))
        {
            // Anything may have happened while we could not see.
            session.forget(&Invalidation::EVERYTHING);
            self.sweep = None;
            self.read_whole = true;
        }
        self.session = Some(session);
        result
    }

    async fn converge(
        &mut self,
        target: &ResolvedTarget,
        session: &mut Session,
        unreachable: Option<Problem>,
        approval: Option<Approval>,
        report: &mut PassReport,
    ) -> Result<(), Problem> {
        self.settle_jobs(session, report).await?;
        let mut plan = self.survey(session, &report.outcomes).await?;
        report.found = self.record.plan.as_ref().map(|plan| plan.actions.clone()).unwrap_or_default();
        if let Some(problem) = unreachable {
            // The last commit still shows drift, but may have been taken back since.
            return Err(problem);
        }
        self.record.problem = None;
        report.approval_matched = approval.is_some_and(|approval| self.take_approval(approval, session, &plan));
        let mut admitted = self.judge(target, session, &plan)?;
        if admitted.is_empty() {
            return Ok(());
        }

        session.api = session.api.clone().in_background(false);
        let Some(_writing) = self.become_writer(target, session).await else { return Ok(()) };
        while session.observation.forget_aged(&around(&admitted)) {
            plan = self.survey(session, &report.outcomes).await?;
            admitted = self.judge(target, session, &plan)?;
        }
        let options = ApplyOptions {
            wait: Some(target.config.timeout()),
            keep_going: target.config.keep_going(),
            stop: self.stop.clone(),
        };
        let mut journal = ApplyRecorder::new(self, target, &admitted);
        let mut run = session.carry_out(&admitted, options, &mut journal).await;
        let store_problem = journal.finish(&admitted, &mut run, &session.debts);
        if run.outcomes.iter().any(|outcome| !outcome.status.left_untouched()) {
            self.tell_other_targets(target, session, &around(&admitted));
        }
        report.outcomes.extend(run.outcomes);
        run.after.map_err(server_problem)?;

        plan = self.survey(session, &report.outcomes).await?;
        let left = self.judge(target, session, &plan)?;
        self.has_more = !left.is_empty();
        self.note_second_person(&report.outcomes);
        store_problem.map_or(Ok(()), Err)
    }

    /// `None` if the agent is stopping.
    async fn become_writer<'s>(
        &mut self,
        target: &'s ResolvedTarget,
        session: &mut Session,
    ) -> Option<tokio::sync::MutexGuard<'s, ()>> {
        if let Ok(guard) = target.writer.try_lock() {
            return Some(guard);
        }
        self.record.holds.insert(Hold::new(Reason::AnotherTarget, "another target is writing to the same server"));
        self.publish(None);
        session.observation.age();
        self.stop.run_until_cancelled(target.writer.lock()).await
    }

    fn publish(&self, applying: Option<Applying>) {
        let record = Arc::new(self.record.clone());
        self.services.registry.edit(&self.name, |status| (status.record, status.applying) = (record, applying));
    }

    /// How long until the next pass, apart from schedules and wakes.
    pub fn next_wake(&self, target: &ResolvedTarget) -> Option<Duration> {
        let controls = self.services.registry.get(&self.name)?.controls;
        let retry = target.config.retry();
        let wake = crate::policy::target::next_wake(
            &self.record,
            &controls,
            retry,
            self.troubled,
            &target.soak_spans,
            Utc::now(),
        );
        wake.into_iter().chain((self.has_more && self.record.failures.is_empty()).then_some(retry)).min()
    }
}

/// All that the admitted work was planned from.
fn around(admitted: &Admitted) -> Vec<Invalidation> {
    let mut stale = Invalidation::around_all(admitted.changes().iter().map(|change| change.step()));
    stale
        .extend(admitted.activations().iter().filter_map(|activation| Invalidation::application(&activation.resource)));
    stale.push(Invalidation::Activity);
    stale
}

fn server_problem(error: ApiError) -> Problem {
    if error.cause == Cause::TokenRefused { ProblemKind::TokenRefused } else { ProblemKind::Server }.because(error)
}
