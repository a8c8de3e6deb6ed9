//! What agents that share a store do through PostgreSQL. It decides who holds what: the agents only ask.
//!
//! Each call is one statement, so an agent that freezes holds no lock.

mod bulletins;
mod lease;
mod letters;
mod link;
mod roll;

use std::time::Duration;

pub use bulletins::Bulletin;
pub use lease::Lease;
pub use letters::Envelope;
use link::Link;
pub use roll::Roll;

use super::store::{Database, StoreError};
use crate::policy::cluster::{AgentId, Introduction};

type Result<T> = std::result::Result<T, StoreError>;

/// An agent's row in the database. All that the agent holds hangs on that row, and goes with it.
pub struct Seat {
    pub id: AgentId,
    pub introduction: Introduction,
    /// For how long the row lasts after a renewal, by the database's clock.
    span: Duration,
    link: Link,
}

impl Seat {
    /// As a standby.
    pub async fn take(database: Database, introduction: Introduction, span: Duration) -> Result<Self> {
        let link = Link::new(database, span.mul_f64(0.3));
        let Introduction { name, version, fingerprint } = &introduction;
        let insert = "INSERT INTO agents (name, version, fingerprint, expires_at)
                      VALUES ($1, $2, $3, now() + make_interval(secs => $4)) RETURNING id";
        let id = link.one(insert, &[name, version, fingerprint, &span.as_secs_f64()]).await?;
        Ok(Self { id: AgentId(id), introduction, span, link })
    }

    /// So that nobody has to wait for the row to expire.
    pub async fn leave(&self) -> Result<()> {
        self.link.run("DELETE FROM agents WHERE id = $1", &[&self.id.0]).await?;
        self.ring().await
    }

    /// Has every agent read the roll now, and not at its next renewal.
    pub async fn ring(&self) -> Result<()> {
        self.link.ring().await
    }

    /// Ends when an agent has rung since it last ended.
    pub async fn rung(&self) {
        self.link.rung().await;
    }
}
