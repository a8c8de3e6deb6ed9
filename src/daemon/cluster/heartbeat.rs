//! Renews the seat. It is a task of its own, so that no amount of other work costs the agent its lease.

use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Stay;
use crate::adapters::clock::Moment;
use crate::adapters::cluster::Roll;
use crate::policy::cluster::{ClusterView, Impediment};

/// Windows, soaks and suspensions pass from one agent to the next as times on the wall.
const MOST_SKEW: TimeDelta = TimeDelta::seconds(30);
/// Between two renewals, however often the others ring.
const REST: Duration = Duration::from_millis(50);

/// A roll, with what it says of this agent.
#[derive(Clone)]
pub struct Pulse {
    pub roll: Roll,
    pub impediment: Option<Impediment>,
}

/// Until the lease has ended.
pub async fn keep(stay: Arc<Stay>, pulses: watch::Sender<Option<Pulse>>) {
    let Stay { cluster, seat, lease } = &*stay;
    while lease.holds() {
        let asked = Moment::now();
        match seat.renew().await {
            Ok(Some(roll)) => {
                lease.renew(asked);
                let impediment = skew(&roll).or_else(|| seat.introduction.quarrel_with(&roll.members));
                let agents = roll.members.iter().map(|member| member.view(&seat.introduction)).collect();
                cluster.note(
                    ClusterView { agent: seat.introduction.name.clone(), impediment: impediment.clone(), agents },
                    lease,
                );
                *cluster.other_leader.lock() = roll.leader().filter(|leader| *leader != seat.id);
                pulses.send_replace(Some(Pulse { roll, impediment }));
            }
            Ok(None) => lease.end(),
            Err(error) => tracing::warn!(%error, "could not renew the lease"),
        }
        sleep(REST).await;
        // Running out of time is one of the two ways to go on.
        let _ = timeout(cluster.beat().saturating_sub(REST), seat.rung()).await;
    }
}

fn skew(roll: &Roll) -> Option<Impediment> {
    let ahead = Utc::now() - roll.database_time;
    (ahead.abs() > MOST_SKEW).then(|| Impediment::Clock { seconds_ahead: ahead.num_seconds() })
}
