//! Takes one receiver's notices to it, in order.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tokio::time::{sleep, timeout};

use super::Queue;
use crate::adapters::chat::{Channel, DeliveryError};
use crate::adapters::metrics::DeliveryResult;
use crate::adapters::noust::Api;
use crate::config::Receiver;
use crate::daemon::setup::ResolvedConfig;
use crate::model::names::Site;
use crate::policy::gates::backoff;
use crate::policy::messages::Notice;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const TRIED_FOR: TimeDelta = TimeDelta::days(1);
/// The server may tell of a change before it has written the record of it.
const AUDITED_WITHIN: Duration = Duration::from_secs(1);
const AUDIT_READ_WITHIN: Duration = Duration::from_secs(10);
const ACTORS_NAMED: usize = 3;

pub struct Recipient {
    pub settings: Receiver,
    pub channel: Channel,
    pub queue: Arc<Queue>,
}

pub struct NotificationSender {
    pub recipient: Arc<Recipient>,
    pub resolved: Arc<ResolvedConfig>,
}

/// A round that left something in the queue.
pub struct Stalled {
    /// How long the receiver wants to be left alone.
    pause: Duration,
    /// Whether it took anything before.
    progressed: bool,
}

impl NotificationSender {
    pub async fn run(self) {
        let mut failures = 0;
        loop {
            match self.round().await {
                Ok(()) => {
                    failures = 0;
                    self.recipient.queue.pushed().await;
                }
                Err(Stalled { pause, progressed }) => {
                    failures = if progressed { 1 } else { failures + 1 };
                    sleep(backoff(FIRST_RETRY, failures).max(pause)).await;
                }
            }
        }
    }

    /// Until the queue is empty, or the receiver fails in a way that may pass.
    pub async fn round(&self) -> Result<(), Stalled> {
        let Recipient { channel, queue, .. } = &*self.recipient;
        let (receiver, mut progressed) = (&queue.receiver, false);
        queue.refresh().await;
        while let Some((id, mut notice)) = queue.oldest() {
            if Utc::now() - notice.at > TRIED_FOR {
                tracing::warn!(%receiver, "a notification is a day old; dropping it");
                queue.settle(&id, DeliveryResult::Dropped);
                continue;
            }
            if timeout(AUDIT_READ_WITHIN, self.name_actors(&mut notice)).await.is_err() {
                tracing::debug!(%receiver, "the audit log took too long");
            }
            queue.revise(&id, &notice);
            match channel.send(&id, &notice).await {
                Ok(()) => queue.settle(&id, DeliveryResult::Sent),
                Err(error @ DeliveryError::Refused(_)) => {
                    tracing::warn!(%receiver, %error, "notification refused");
                    queue.settle(&id, DeliveryResult::Dropped);
                }
                Err(error) => {
                    tracing::warn!(%receiver, %error, "notification not delivered; it stays in the queue");
                    queue.settle(&id, DeliveryResult::Retried);
                    return Err(Stalled { pause: error.pause(), progressed });
                }
            }
            progressed = true;
        }
        Ok(())
    }

    /// Here and not in the pass, which must not wait for it. It is done once, and what fails stays unnamed.
    async fn name_actors(&self, notice: &mut Notice) {
        let (Some(since), Some(target)) = (notice.since.take(), self.resolved.targets.get(&notice.target)) else {
            return;
        };
        let until = notice.at + AUDITED_WITHIN;
        sleep((until - Utc::now()).to_std().unwrap_or_default().min(AUDITED_WITHIN)).await;
        let api = Api::reading(target.client.clone()).in_background(true);
        // What is done to a node through the central is in the central's log.
        let sites: BTreeSet<_> =
            notice.changes.iter().map(|change| Site(change.node.clone())).chain([Site::HERE]).collect();
        for site in &sites {
            let audit_changes = api.audit_changes(site, since, until).await;
            let audit_changes =
                audit_changes.inspect_err(|error| tracing::debug!(%site, %error, "could not read the audit log"));
            for audited in audit_changes.unwrap_or_default() {
                for change in &mut notice.changes {
                    let site = Site(change.node.clone());
                    let fits =
                        change.kind.parse().is_ok_and(|kind| audited.could_explain(kind, &site, &change.resource));
                    if fits && change.changed_by.len() < ACTORS_NAMED && !change.changed_by.contains(&audited.actor) {
                        change.changed_by.push(audited.actor.clone());
                    }
                }
            }
        }
    }
}
