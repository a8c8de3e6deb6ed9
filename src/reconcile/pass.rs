//! One unattended target. Whatever woke it, it runs the same pass.

mod convergence;
mod fallbacks;
mod forecast;
mod gatekeeper;
mod jobs;
mod journal;
mod likeness;
mod lookouts;
mod manifest_cache;
mod peers;
mod probation;
mod promotion;
mod recorder;
mod screening;
mod selection;
mod server_cache;
mod state_writer;
mod sweep;
mod turn;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use convergence::{Convergence, Ending};
use fallbacks::InForce;
use futures_util::future::OptionFuture;
use gatekeeper::Gatekeeper;
pub use journal::Sighting;
use journal::{Ended, Journal};
use likeness::Likenesses;
use manifest_cache::ManifestCache;
pub use manifest_cache::SharedManifests;
use parking_lot::Mutex;
pub use peers::wake_followers;
use probation::Probation;
use selection::Selection;
use server_cache::ServerCache;
use state_writer::StateWriter;

use super::cell::Loaded;
use super::neighbours::Neighbours;
use super::server::WriterLock;
use super::{ResolvedTarget, Services, TargetCell};
use crate::adapters::noust::{ApiError, Cause};
use crate::adapters::tasks::blocking;
use crate::plan::{ChangeView, Invalidation, Request, Values};
use crate::policy::gates::{Approval, Reason};
use crate::policy::rollout::RolloutState;
use crate::policy::target::{Action, Entry, Event, Outcome, Problem, ProblemKind, TargetEvent, TargetState, Trigger};

/// Each with what the history is to say of those who asked for it.
type Requests = BTreeMap<Request, Vec<Action>>;

/// Why a pass runs, and what to look at again.
#[derive(Debug)]
pub struct Wake {
    pub triggers: BTreeSet<Trigger>,
    pub stale: BTreeSet<Invalidation>,
    /// When a person asked for all that had failed to be tried again.
    afresh: Option<DateTime<Utc>>,
    /// They also asked for the quarantines to end.
    lifts_quarantines: bool,
    pub approval: Option<Approval>,
    /// They are granted by this pass, or never.
    pub requests: Requests,
    pub wants_values: bool,
    /// When the last of these requests came. A secret that was read since then will do.
    pub asked_at: Instant,
}

impl Default for Wake {
    fn default() -> Self {
        Self {
            triggers: BTreeSet::new(),
            stale: BTreeSet::new(),
            afresh: None,
            lifts_quarantines: false,
            approval: None,
            requests: Requests::new(),
            wants_values: false,
            asked_at: Instant::now(),
        }
    }
}

impl Wake {
    pub fn retry(&mut self, asked_at: DateTime<Utc>, lifts_quarantines: bool) {
        self.afresh = Some(asked_at);
        self.lifts_quarantines |= lifts_quarantines;
    }

    pub fn add(&mut self, triggers: impl IntoIterator<Item = Trigger>, stale: impl IntoIterator<Item = Invalidation>) {
        self.triggers.extend(triggers);
        self.stale.extend(stale);
        self.asked_at = Instant::now();
    }
}

#[derive(Debug, Clone, Default)]
pub struct PassReport {
    pub outcomes: Vec<Outcome>,
    /// Whether the approval that came with the wake named the plan as it is.
    pub approval_matched: bool,
    /// The changes that the pass found before it did anything.
    pub found: Vec<ChangeView>,
    /// What came of each request, or why it was refused. One is missing if the pass did not get so far.
    pub answers: BTreeMap<Request, Result<Vec<Outcome>, String>>,
    /// Only where they were wanted.
    pub values: Option<Values>,
    has_gone_back: bool,
}

pub struct Reconciler {
    cell: Arc<TargetCell>,
    services: Arc<Services>,
    state: StateWriter,
    manifest: ManifestCache,
    likenesses: Likenesses,
    server: ServerCache,
    probation: Probation,
    journal: Journal,
}

/// What the parts of one attempt share.
struct Context {
    cell: Arc<TargetCell>,
    /// As it was configured when the attempt began.
    target: Arc<ResolvedTarget>,
    services: Arc<Services>,
    /// The files of this host that have been read.
    files: Mutex<Vec<PathBuf>>,
}

impl Reconciler {
    pub fn new(cell: Arc<TargetCell>, services: Arc<Services>, stored: TargetState, open_drifts: Vec<Entry>) -> Self {
        let (journal, state) = (Journal::new(&stored, open_drifts), StateWriter::new(cell.clone(), stored));
        Self {
            cell,
            services,
            state,
            manifest: ManifestCache::default(),
            likenesses: Likenesses::default(),
            server: ServerCache::default(),
            probation: Probation::default(),
            journal,
        }
    }

    pub async fn pass(&mut self, mut wake: Wake) -> PassReport {
        let (started, before) = (Instant::now(), self.cell.state());
        let (mut report, mut lock) = (PassReport::default(), None);
        let (context, problem) = loop {
            let context = Context {
                cell: self.cell.clone(),
                target: self.cell.target(),
                services: self.services.clone(),
                files: Mutex::default(),
            };
            match self.attempt(&context, &mut wake, lock.take(), &mut report).await {
                // Anything may have been taken back during the wait.
                Ok(Ending::WonLock(won)) => (lock, wake.asked_at) = (Some(won), Instant::now()),
                ending => break (context, ending.err()),
            }
        };
        self.end(&context, problem, &Ended { triggers: &wake.triggers, report: &report, took: started.elapsed() })
            .await;
        // What a rollback kept waiting goes on at once, and a version that came meanwhile ends the quarantine.
        if report.has_gone_back && !self.state.trials.is_going_back() {
            self.cell.wake(Trigger::Verification, []);
        }
        if !report.answers.is_empty() && self.state.volatile.has_more {
            self.cell.wake(Trigger::Command, []);
        }
        peers::wake(&context, &before, &self.state);
        report
    }

    /// Ends when the server gives reason for a pass. It may be dropped at any point, and loses nothing.
    pub async fn idle(&mut self) -> (Trigger, Vec<Invalidation>) {
        self.server.idle().await
    }

    pub fn begin_sweep(&mut self) {
        self.server.begin_sweep(&self.cell.target());
    }

    /// How long until the next pass, apart from schedules and wakes.
    pub fn next_wake(&mut self) -> Option<Duration> {
        let (target, now) = (self.cell.target(), self.state.now());
        self.state.next_wake(&self.cell.controls(), target.config.retry(), &self.soaks(), now)
    }

    fn soaks(&self) -> Vec<Duration> {
        self.cell.target().soaks(self.state.rollout.as_ref().is_some_and(|part| part.has_turn))
    }

    async fn attempt(
        &mut self,
        context: &Context,
        wake: &mut Wake,
        lock: Option<WriterLock>,
        report: &mut PassReport,
    ) -> Result<Ending, Problem> {
        let Self { state, manifest, likenesses, server, probation, journal, .. } = self;
        let target = &context.target;
        if state.server.as_ref().is_some_and(|former| *former != target.server.id) {
            context.cell.edit_controls(|controls| (controls.approval, controls.rejection) = (None, None));
        }
        let (generation, edits, only_reports) = (target.generation, context.cell.edits(), !target.config.applies());
        state.apply(TargetEvent::Configured { server: &target.server.id, generation, edits, only_reports });
        if let Some(asked_at) = wake.afresh.take() {
            state.apply(TargetEvent::RetryRequested { asked_at, lifts_quarantines: wake.lifts_quarantines });
        }
        probation.take_findings(context, state).await;
        server.forget(std::mem::take(&mut wake.stale));

        let newest = async {
            let (selection, composed) = selection::select_commit(context, state, likenesses).await?;
            let loaded = manifest.load(context, &selection.commit.id, composed, wake.asked_at).await;
            Ok((loaded.map_err(|problem| selection.explain(problem))?, selection))
        };
        let ((desired, inputs), selection) = match newest.await {
            Ok(newest) => newest,
            Err(problem) if !state.trials.is_going_back() && wake.requests.is_empty() => return Err(problem),
            Err(problem) => {
                let selection = Selection::last_readable(context, state, problem)?;
                let loaded = manifest.load(context, &selection.commit.id, None, wake.asked_at).await;
                (loaded.map_err(|problem| selection.explain(problem))?, selection)
            }
        };
        state.apply(TargetEvent::Loaded {
            commit: selection.commit.clone(),
            inputs,
            described: desired.claims.clone(),
            claim: context.neighbours().claim(target, &desired.claims),
        });
        context.cell.set_loaded(Loaded {
            manifest: desired.clone(),
            commit: selection.commit.clone(),
            generation,
            edits,
        });

        let InForce { desired, quarantine, rollbacks } = probation.read(context, state, desired).await;
        let mut session = server.lend(context, desired, &selection.commit.id, state).await;
        session.quarantine = quarantine;
        report.has_gone_back = !rollbacks.going_back.is_empty();
        session.api =
            session.api.in_background(lock.is_none() && wake.triggers.iter().all(|trigger| trigger.is_routine()));
        let gatekeeper = Gatekeeper::new(context, selection, rollbacks);
        let screen = OptionFuture::from(wake.wants_values.then(|| screening::screen(context, state))).await;
        let convergence = Convergence {
            context,
            session: &mut session,
            state,
            server,
            probation,
            journal,
            gatekeeper,
            report,
            requests: std::mem::take(&mut wake.requests),
            screen: screen.as_ref(),
        };
        let ending = convergence.run(wake.approval.take(), lock.filter(|lock| lock.is_of(&target.server))).await;
        if matches!(ending, Ok(Ending::Done)) {
            // The values of its own plan come first.
            let screen = screen.as_ref().filter(|_| state.awaiting.is_none() && !state.waits_for(Reason::Rejected));
            let foreseen = forecast::refresh(context, state, &session, &wake.triggers, screen).await;
            report.values = foreseen.or(report.values.take());
        }
        let was_blind = matches!(&ending, Err(Problem { kind: ProblemKind::Server | ProblemKind::TokenRefused, .. }));
        server.give_back(session, was_blind);
        ending
    }

    /// The one ending of every pass: the state is stored with the history, and then published.
    async fn end(&mut self, context: &Context, problem: Option<Problem>, pass: &Ended<'_>) {
        let Context { cell, target, services, files } = context;
        let longest_soak = self.soaks().into_iter().max();
        self.state.apply(TargetEvent::PassEnded { problem, read_whole: self.server.read_whole, longest_soak });
        self.server.read_whole &= !self.state.has_compared_all();
        self.probation.conclude(context, &mut self.state);
        let entry = self.journal.entry_of(context, pass, &self.state);
        let is_news = entry.is_some();
        self.state.record(entry);

        let refusal =
            target.client.is_token_refused().then(|| services.store.set_refused(&target.client.endpoint, true));
        let saved = self.state.save(&services.store).await;
        if let Err(error) = saved.and(OptionFuture::from(refusal).await.unwrap_or(Ok(()))) {
            self.state.apply(TargetEvent::NotStored(ProblemKind::Store.because(error)));
        }
        self.state.rest();
        cell.set_files(std::mem::take(&mut files.lock()));
        self.state.publish(None);
        if !cell.is_retired() {
            pass.count_and_log(context, &self.state, is_news);
        }
    }
}

impl Context {
    /// For work on this host's disk and processors.
    async fn locally<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        self.services.local_work.pass(1, blocking(work)).await
    }

    /// By the configuration in force.
    fn neighbours(&self) -> Neighbours {
        Neighbours::of(&self.cell.target(), &self.services)
    }

    /// How its group stands at this moment, if it has one that has been heard from.
    fn rollout(&self) -> Option<Arc<RolloutState>> {
        self.services.registry.rollout(&self.target.directed_by()?.name)?.state()
    }

    fn entry(&self, event: Event) -> Entry {
        Entry { target: self.cell.name.clone(), at: Utc::now(), event }
    }
}

fn server_problem(error: ApiError) -> Problem {
    if error.cause == Cause::TokenRefused { ProblemKind::TokenRefused } else { ProblemKind::Server }.because(error)
}
