//! One stay, from the seat to its end: rounds that bring what this agent holds and shows in line with the roll.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Stay;
use super::heartbeat::{self, Pulse};
use super::holdings::Holdings;
use super::mail::Postman;
use super::replication::{Publisher, Repeater};
use crate::adapters::cluster::Roll;
use crate::adapters::store::StoreError;
use crate::adapters::tasks;
use crate::daemon::worker::Crew;
use crate::policy::cluster::Role;

/// How soon a change of a target is published. A round with nothing to do asks the database nothing.
const PACE: Duration = Duration::from_millis(100);

pub struct Steward {
    stay: Arc<Stay>,
    crew: Crew,
    /// Agents that start together see each other before any takes all the servers.
    claims_from: Instant,
    /// After an outage, a reload or a restart, the agents that were at work come back before a standby has its say.
    amends_from: Instant,
    has_enrolled: bool,
    holdings: Holdings,
    publisher: Publisher,
    repeater: Repeater,
    postman: Postman,
}

impl Steward {
    /// `is_return`: it has had a stay before, or has waited for the database.
    pub fn new(stay: Arc<Stay>, crew: Crew, is_return: bool) -> Self {
        let (now, cluster) = (Instant::now(), &stay.cluster);
        Self {
            claims_from: now + cluster.beat(),
            amends_from: if is_return { now + cluster.span } else { now },
            has_enrolled: false,
            holdings: Holdings::new(stay.clone(), crew.clone()),
            publisher: Publisher::default(),
            repeater: Repeater::default(),
            postman: Postman::new(stay.clone(), crew.daemon.clone()),
            stay,
            crew,
        }
    }

    pub async fn serve(mut self, leaving: &CancellationToken) {
        let (stay, services) = (self.stay.clone(), self.crew.daemon.services.clone());
        let (beats, pulses) = watch::channel(None);
        let _heartbeat = AbortOnDropHandle::new(tasks::spawn("heartbeat", heartbeat::keep(stay.clone(), beats)));
        services.store.act_as(Some(stay.seat.id));
        let is_orderly = stay.lease.cover(self.rounds(pulses, leaving)).await.is_some();

        stay.lease.end();
        self.resign();
        services.registry.cells().iter().for_each(|cell| cell.let_go());
        services.registry.rollouts().iter().for_each(|group| group.forget());
        services.store.act_as(None);
        if !is_orderly {
            // The row is left to expire, which gives a write that is on its way the time to arrive.
            tracing::error!("the lease has lapsed; this agent has let go of its servers");
        } else if let Err(error) = stay.seat.leave().await {
            tracing::warn!(%error, "could not leave; the others take over when the lease expires");
        }
    }

    /// Ends once it has wound down all that it holds.
    async fn rounds(&mut self, mut pulses: watch::Receiver<Option<Pulse>>, leaving: &CancellationToken) {
        let (mut is_leaving, mut failure) = (false, None);
        loop {
            let (is_new, pulse) = {
                let pulse = pulses.borrow_and_update();
                (pulse.has_changed(), pulse.clone())
            };
            let is_unfit =
                |Pulse { roll, impediment }: &Pulse| impediment.is_some() && self.role(roll) != Role::Standby;
            is_leaving |= leaving.is_cancelled() || pulse.as_ref().is_some_and(is_unfit);
            if is_leaving {
                self.resign();
                self.holdings.wind_down_all();
            }
            if let Some(pulse) = &pulse {
                let error = self.round(pulse, is_new, is_leaving).await.err();
                // It would keep servers that it cannot work on from the agents that can.
                if let Some(error @ StoreError::Replaced(_)) = &error {
                    self.crew.daemon.fail(error.clone());
                }
                let error = error.map(|error| error.to_string());
                if let Some(error) = error.as_ref().filter(|_| error != failure) {
                    tracing::warn!(error, "could not keep up with the other agents");
                }
                failure = error;
            }
            if is_leaving && self.holdings.is_empty() {
                return drop(self.crew.daemon.services.store.flush().await);
            }
            tokio::select! {
                Ok(()) = pulses.changed() => pulses.mark_changed(),
                () = self.stay.cluster.mail.posted(), if failure.is_none() => {}
                () = sleep(if failure.is_some() { self.stay.cluster.beat() } else { PACE }) => {}
            }
        }
    }

    /// A letter is read before the bulletins and sent after them, so an answer never overtakes the status it left.
    async fn round(
        &mut self,
        Pulse { roll, impediment }: &Pulse,
        is_new: bool,
        is_leaving: bool,
    ) -> Result<(), StoreError> {
        let (stay, services) = (self.stay.clone(), self.crew.daemon.services.clone());
        self.holdings.reap();
        let sending = self.postman.collect(roll);
        let mut has_published = self.publisher.publish(&stay.seat).await?;
        if self.crew.daemon.leadership.borrow().is_some() {
            has_published |= self.publisher.publish_rollouts(&stay.seat, &services.registry).await?;
        }
        if sending {
            self.postman.send().await?;
        }
        if sending || has_published {
            stay.seat.ring().await?;
        }
        self.holdings.release().await?;
        if !is_new {
            return Ok(());
        }

        let letters = if roll.has_letters { stay.seat.letters().await? } else { Vec::new() };
        self.repeater.catch_up(&stay, roll, !letters.is_empty(), &services.registry).await?;
        self.postman.deliver(letters, roll).await?;
        // For posts that an outage has left behind.
        drop(services.store.flush());
        match impediment {
            Some(_) => self.amends_from = Instant::now() + stay.cluster.span,
            None if !is_leaving => self.take_part(roll).await?,
            None => {}
        }
        Ok(())
    }

    async fn take_part(&mut self, roll: &Roll) -> Result<(), StoreError> {
        let (stay, now) = (self.stay.clone(), Instant::now());
        let Stay { seat, lease, .. } = &*stay;
        match self.role(roll) {
            Role::Standby => return seat.seek_admission(now >= self.amends_from).await,
            Role::Worker if roll.leader().is_none() => seat.seek_leadership().await?,
            Role::Leader if !roll.is_enrolled => self.enrol().await?,
            Role::Leader if self.crew.daemon.leadership.borrow().is_none() => {
                tracing::info!("this agent leads");
                self.crew.daemon.leadership.send_replace(Some(lease.part()));
            }
            Role::Leader | Role::Worker => {}
        }
        if roll.is_enrolled && now >= self.claims_from {
            let workers = roll.members.iter().filter(|member| member.works()).map(|member| member.id).collect();
            let taken = self.holdings.keep_share(workers).await?;
            self.publisher.follow(taken, &self.crew.daemon.services.registry);
        }
        Ok(())
    }

    /// By one agent, and before any holds a server: a target may be another under a new name.
    async fn enrol(&mut self) -> Result<(), StoreError> {
        let daemon = &self.crew.daemon;
        if !self.has_enrolled {
            let heirs = daemon.resolved().targets.values().map(|target| target.as_heir()).collect();
            daemon.services.store.enrol(BTreeSet::new(), heirs).await?;
            self.has_enrolled = true;
        }
        self.stay.seat.mark_enrolled().await
    }

    fn resign(&self) {
        self.crew.daemon.leadership.send_if_modified(|lease| lease.take().inspect(|lease| lease.end()).is_some());
    }

    fn role(&self, roll: &Roll) -> Role {
        roll.member(self.stay.seat.id).map_or(Role::Standby, |member| member.role)
    }
}
