//! Commands on their way to the agent that holds their target, their answers, and webhooks on their way to all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, oneshot};

use super::Stay;
use crate::adapters::cluster::{Envelope, Roll};
use crate::adapters::store::StoreError;
use crate::adapters::tasks::TaskGroup;
use crate::daemon::Daemon;
use crate::daemon::commands::{Delivery, Order};
use crate::policy::cluster::AgentId;

#[derive(Serialize, Deserialize)]
enum Letter {
    Order(Order),
    /// To the order with this serial number.
    Answer(i64, Delivery),
    Webhook(String),
}

/// What waits to be sent. Nothing does between two stays.
#[derive(Default)]
pub struct Mail {
    outbox: Mutex<Option<Outbox>>,
    bell: Notify,
}

#[derive(Default)]
struct Outbox {
    letters: Vec<(AgentId, Letter, Option<oneshot::Sender<Delivery>>)>,
    webhooks: BTreeSet<String>,
}

impl Mail {
    pub async fn ask(&self, agent: AgentId, order: Order) -> Delivery {
        let (asker, answer) = oneshot::channel();
        if !self.post(|outbox| outbox.letters.push((agent, Letter::Order(order), Some(asker)))) {
            return Delivery::NotHere;
        }
        answer.await.unwrap_or(Delivery::Interrupted)
    }

    pub fn pass_on_webhook(&self, repository: &str) {
        self.post(|outbox| outbox.webhooks.extend([repository.into()]));
    }

    /// May end early.
    pub(super) async fn posted(&self) {
        self.bell.notified().await;
    }

    fn post(&self, add: impl FnOnce(&mut Outbox)) -> bool {
        self.outbox.lock().as_mut().map(add).inspect(|()| self.bell.notify_one()).is_some()
    }
}

/// Of one stay. Within it, each letter is acted on once.
pub struct Postman {
    stay: Arc<Stay>,
    daemon: Arc<Daemon>,
    serial: i64,
    unsent: Vec<Envelope>,
    /// By the serial number of the order.
    awaited: BTreeMap<i64, (AgentId, oneshot::Sender<Delivery>)>,
    /// The serial number of each sender's last letter.
    delivered: BTreeMap<AgentId, i64>,
    errands: TaskGroup,
}

impl Postman {
    pub fn new(stay: Arc<Stay>, daemon: Arc<Daemon>) -> Self {
        *stay.cluster.mail.outbox.lock() = Some(Outbox::default());
        let (unsent, awaited, delivered) = Default::default();
        Self { stay, daemon, serial: 0, unsent, awaited, delivered, errands: TaskGroup::new("command") }
    }

    /// Empties the outbox, and says whether there is something to send.
    pub fn collect(&mut self, roll: &Roll) -> bool {
        let outbox = self.stay.cluster.mail.outbox.lock().as_mut().map(std::mem::take);
        let Outbox { mut letters, webhooks } = outbox.unwrap_or_default();
        for other in roll.members.iter().filter(|member| member.id != self.stay.seat.id) {
            letters.extend(webhooks.iter().map(|repository| (other.id, Letter::Webhook(repository.clone()), None)));
        }
        for (peer, letter, asker) in letters {
            self.serial += 1;
            let body = serde_json::to_string(&letter).expect("a letter has texts for keys");
            self.unsent.push(Envelope { peer, serial: self.serial, body });
            self.awaited.extend(asker.map(|asker| (self.serial, (peer, asker))));
        }
        !self.unsent.is_empty()
    }

    pub async fn send(&mut self) -> Result<(), StoreError> {
        self.stay.seat.send(&self.unsent).await.map(|()| self.unsent.clear())
    }

    /// Also gives up on answers from agents that are gone.
    pub async fn deliver(&mut self, letters: Vec<Envelope>, roll: &Roll) -> Result<(), StoreError> {
        for letter in &letters {
            let last = self.delivered.entry(letter.peer).or_default();
            if letter.serial > *last {
                *last = letter.serial;
                self.open(letter);
            }
        }
        self.awaited.retain(|_, (agent, asker)| roll.member(*agent).is_some() && !asker.is_closed());
        if letters.is_empty() { Ok(()) } else { self.stay.seat.discard(&letters).await }
    }

    fn open(&mut self, &Envelope { peer, serial, ref body }: &Envelope) {
        let (daemon, stay) = (self.daemon.clone(), self.stay.clone());
        let answer = move |delivery| {
            stay.cluster.mail.post(|outbox| outbox.letters.push((peer, Letter::Answer(serial, delivery), None)));
        };
        match serde_json::from_str(body) {
            Ok(Letter::Order(order)) => self.errands.spawn(async move { answer(daemon.carry_out_here(&order).await) }),
            Ok(Letter::Answer(order, delivery)) => {
                if let Some((_, asker)) = self.awaited.remove(&order) {
                    // One who has left needs no answer.
                    drop(asker.send(delivery));
                }
            }
            Ok(Letter::Webhook(repository)) => daemon.fetch_for_webhook(&repository),
            // Only to an order, or two versions would answer each other for ever.
            Err(_) if body.starts_with(r#"{"Order""#) => answer(Delivery::not_understood()),
            Err(_) => self.awaited.retain(|_, (agent, _)| *agent != peer),
        }
    }
}

impl Drop for Postman {
    fn drop(&mut self) {
        *self.stay.cluster.mail.outbox.lock() = None;
    }
}
