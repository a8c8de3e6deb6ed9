//! Takes one receiver's notices to it, in order.

use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tokio::time::sleep;

use super::Queue;
use super::actors::{Inquiry, actors_of};
use crate::adapters::chat::{Channel, DeliveryError};
use crate::adapters::metrics::DeliveryResult;
use crate::config::Receiver;
use crate::daemon::setup::ResolvedConfig;
use crate::model::names::Site;
use crate::policy::gates::backoff;
use crate::policy::messages::Notice;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const TRIED_FOR: TimeDelta = TimeDelta::days(1);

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
            self.name_actors(&mut notice).await;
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
        let seen_at = notice.at;
        let known = notice.changes.iter_mut().filter_map(|change| {
            let (site, resource) = (Site(change.node.clone()), change.resource.clone());
            Some((Inquiry { kind: change.kind.parse().ok()?, site, resource, since, seen_at }, &mut change.changed_by))
        });
        let (inquiries, blanks): (Vec<_>, Vec<_>) = known.unzip();
        for (actors, blank) in actors_of(&target.client, &inquiries).await.into_iter().zip(blanks) {
            *blank = actors;
        }
    }
}
