//! Between passes: listens to the server's feeds, and goes on with the sweep.

use std::collections::BTreeSet;

use futures_util::future::select_all;

use super::{Reconciler, ResolvedTarget};
use crate::adapters::noust::Subscription;
use crate::model::names::{ResourceId, Site};
use crate::plan::Invalidation;
use crate::policy::target::Trigger;
use crate::reconcile::Session;

impl Reconciler {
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
                () = super::sweep::go_on(&mut self.sweep, session) => {
                    self.read_whole = true;
                    return (Trigger::Check, vec![Invalidation::Activity]);
                }
            };
            let relevant = of_concern(heard, session);
            if !relevant.is_empty() {
                tracing::debug!(target = %self.name, stale = ?relevant, "news from the server");
                return (Trigger::Feed, relevant);
            }
        }
    }

    /// Follows the sites that the manifest names, and no others.
    pub(super) async fn subscribe(&mut self, target: &ResolvedTarget, session: &Session) {
        let named = session.desired.manifest.claims().map(|resource| resource.site().clone());
        let sites: BTreeSet<_> = named.chain([Site::HERE]).filter(|_| target.follows).collect();
        self.subscriptions.retain(|known| sites.iter().any(|site| known.is_to(&target.client, site)));
        for site in &sites {
            if !self.subscriptions.iter().any(|known| known.is_to(&target.client, site)) {
                self.subscriptions.push(self.services.feeds.subscribe(&target.client, site).await);
            }
        }
    }

    /// All that has come so far, so that a pass never plans from what it has been told is stale.
    pub(super) fn heard(&mut self) -> Vec<Invalidation> {
        self.subscriptions.iter_mut().flat_map(Subscription::drain).chain(self.unheard.drain(..)).collect()
    }

    pub(super) fn tell_other_targets(&mut self, target: &ResolvedTarget, session: &Session, written: &[Invalidation]) {
        let earlier = self.services.feeds.relay(&target.client, written, &mut self.subscriptions);
        self.unheard.extend(of_concern(earlier, session));
    }
}

async fn listen(subscriptions: &mut [Subscription]) -> Vec<Invalidation> {
    if subscriptions.is_empty() {
        return std::future::pending().await;
    }
    select_all(subscriptions.iter_mut().map(|subscription| Box::pin(subscription.next()))).await.0
}

/// Without the applications that the manifest does not name, and the facts that its plan does not use.
fn of_concern(mut heard: Vec<Invalidation>, session: &Session) -> Vec<Invalidation> {
    heard.retain(|stale| match stale {
        Invalidation::Application(site, domain) => session
            .desired
            .manifest
            .claims()
            .any(|named| named == ResourceId::Application(site.clone(), domain.clone())),
        // After a failure there may be no facts left, and this is word that the server is back.
        Invalidation::Configuration => true,
        stale => session.observation.queries().any(|query| stale.covers(query)),
    });
    heard
}
