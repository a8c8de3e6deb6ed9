//! What is known of the server between passes, and the feeds and sweeps that keep it true.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::select_all;

use super::Context;
use super::sweep::{self, Sweep};
use crate::adapters::noust::{Api, Subscription};
use crate::model::names::{CommitId, ResourceId, Site};
use crate::plan::{Desired, Invalidation, Observation};
use crate::policy::target::{TargetState, Trigger};
use crate::reconcile::{PlanOptions, ResolvedTarget, Session};

#[derive(Default)]
pub struct ServerCache {
    /// `None` while a pass has it.
    session: Option<Session>,
    subscriptions: Vec<Subscription>,
    /// News that came during the last apply.
    unheard: Vec<Invalidation>,
    /// What may have been edited since a pass last asked.
    doubts: BTreeSet<Invalidation>,
    sweep: Option<Sweep>,
    sweeps: u32,
    /// All of the server has been read since the state's `checked_at`.
    pub read_whole: bool,
}

impl ServerCache {
    /// Ends when there is reason for a pass. It may be dropped at any point, and loses nothing.
    pub async fn idle(&mut self) -> (Trigger, Vec<Invalidation>) {
        if !self.unheard.is_empty() {
            return (Trigger::Feed, std::mem::take(&mut self.unheard));
        }
        let Some(session) = &mut self.session else { return std::future::pending().await };
        loop {
            let heard = tokio::select! {
                biased;
                heard = listen(&mut self.subscriptions) => heard,
                () = sweep::go_on(&mut self.sweep, session) => {
                    self.read_whole = true;
                    return (Trigger::Check, vec![Invalidation::Activity]);
                }
            };
            let relevant = of_concern(heard, session);
            if !relevant.is_empty() {
                tracing::debug!(stale = ?relevant, "news from the server");
                return (Trigger::Feed, relevant);
            }
        }
    }

    /// Does nothing while a sweep is under way.
    pub fn begin_sweep(&mut self, target: &ResolvedTarget) {
        if let (Some(session), None) = (&self.session, &self.sweep) {
            self.sweeps += 1;
            self.sweep = Some(Sweep::new(session, &target.config.check(), self.sweeps));
        }
    }

    /// With all that the feeds have told so far, so that a pass never plans from what it has been told is stale.
    pub fn forget(&mut self, stale: impl IntoIterator<Item = Invalidation>) {
        let heard = self.subscriptions.iter_mut().flat_map(Subscription::drain).chain(self.unheard.drain(..));
        let stale: Vec<_> = heard.chain(stale).collect();
        self.read_whole |= stale.contains(&Invalidation::Configuration);
        if let Some(session) = &mut self.session {
            session.observation.forget_failures();
            session.forget(&stale);
            session.observation.age();
        }
        self.doubts.extend(stale);
    }

    /// Without feeds, anything may have been.
    pub fn take_doubts(&mut self) -> BTreeSet<Invalidation> {
        self.doubts.extend(self.subscriptions.is_empty().then_some(Invalidation::Configuration));
        std::mem::take(&mut self.doubts)
    }

    /// A session for the manifest, with all that is still known of the server. It is to be given back.
    pub async fn lend(
        &mut self,
        context: &Context,
        desired: Arc<Desired>,
        commit: &CommitId,
        state: &TargetState,
    ) -> Session {
        let (target, store) = (&context.target, &context.services.store);
        self.subscribe(target, &desired).await;
        let observation = match self.session.take() {
            Some(earlier) if Arc::ptr_eq(&earlier.api.client, &target.client) => earlier.observation,
            // Another token sees other things.
            _ => {
                self.lose_track();
                Observation::default()
            }
        };
        let config = &target.config;
        // A target that only reports still has to say that what it once wrote is not live.
        let activates = config.applies() || !state.pending.is_empty();
        let options = PlanOptions {
            live: true,
            restart: activates && config.restart(),
            deploy: activates && config.deploy(),
            ships_revisions: config.deploy(),
            awaits_answers: !config.rolls_back(),
            prune: config.prunes_declarations(),
            heal: config.heal(),
            ignore: config.ignore.clone(),
            ..PlanOptions::default()
        };
        let api = Api::new(target.client.clone(), desired.clone(), format!("git-{commit}"));
        let (key, pending, schedules) = (store.key.clone(), state.pending.clone(), state.schedules.clone());
        let (managed, ownership, quarantine, watched) = Default::default();
        Session { api, desired, options, key, observation, managed, ownership, quarantine, watched, pending, schedules }
    }

    /// `was_blind`: the server could not be read, so anything may have happened on it.
    pub fn give_back(&mut self, mut session: Session, was_blind: bool) {
        if was_blind {
            session.forget(&Invalidation::EVERYTHING);
            self.lose_track();
        }
        session.observation.rest();
        (session.managed, session.ownership, session.pending, session.schedules) = Default::default();
        self.session = Some(session);
    }

    pub fn tell_neighbours(&mut self, target: &ResolvedTarget, session: &Session, written: &[Invalidation]) {
        let earlier = target.server.feeds.relay(written, &mut self.subscriptions);
        self.unheard.extend(of_concern(earlier, session));
    }

    fn lose_track(&mut self) {
        (self.sweep, self.read_whole) = (None, true);
        self.doubts.insert(Invalidation::Configuration);
    }

    /// Follows the sites that the manifest names, and no others.
    async fn subscribe(&mut self, target: &ResolvedTarget, desired: &Desired) {
        let named = desired.manifest.claims().map(|resource| resource.site().clone());
        let sites: BTreeSet<_> = named.chain([Site::HERE]).filter(|_| target.follows).collect();
        self.subscriptions.retain(|known| sites.iter().any(|site| known.is_to(&target.client, site)));
        for site in &sites {
            if !self.subscriptions.iter().any(|known| known.is_to(&target.client, site)) {
                self.subscriptions.push(target.server.feeds.subscribe(&target.client, site).await);
            }
        }
    }
}

async fn listen(subscriptions: &mut [Subscription]) -> Vec<Invalidation> {
    if subscriptions.is_empty() {
        return std::future::pending().await;
    }
    select_all(subscriptions.iter_mut().map(|subscription| Box::pin(subscription.next()))).await.0
}

/// Without the applications that the target neither names nor owns, and the facts that its plan does not use.
fn of_concern(mut heard: Vec<Invalidation>, session: &Session) -> Vec<Invalidation> {
    heard.retain(|stale| match stale {
        Invalidation::Application(site, domain) => {
            let application = ResourceId::Application(site.clone(), domain.clone());
            session.desired.describes(&application) || session.watched.contains(&application)
        }
        // After a failure there may be no facts left, and this is word that the server is back.
        Invalidation::Configuration => true,
        stale => session.observation.queries().any(|query| stale.covers(query)),
    });
    heard
}
