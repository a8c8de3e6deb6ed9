//! Who is there, who may work, and who holds what.

use std::collections::BTreeSet;
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use tokio_postgres::Row;

use super::{Result, Seat};
use crate::model::names::ServerId;
use crate::policy::cluster::{AgentId, Introduction, Member, Role};

/// What a renewal brings back.
#[derive(Debug, Clone)]
pub struct Roll {
    /// Oldest first.
    pub members: Vec<Member>,
    /// The leader has taken the workers' configuration into the store.
    pub is_enrolled: bool,
    pub has_letters: bool,
    pub database_time: DateTime<Utc>,
}

impl Roll {
    pub fn member(&self, id: AgentId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    pub fn leader(&self) -> Option<AgentId> {
        self.members.iter().find(|member| member.role == Role::Leader).map(|leader| leader.id)
    }
}

/// A row that has expired is never renewed, and whoever sees one deletes it, with its leases. A row that is locked has
/// a transaction of the store under way, and waits for the next time.
const RENEW: &str = "
    WITH renewed AS (
        UPDATE agents SET expires_at = now() + make_interval(secs => $2) WHERE id = $1 AND expires_at > now() RETURNING id
    ), expired AS (
        DELETE FROM agents WHERE id IN (SELECT id FROM agents WHERE expires_at <= now() FOR UPDATE SKIP LOCKED)
    )
    SELECT id, name, version, fingerprint, published, admitted_under IS NOT NULL AS works,
           EXISTS (SELECT FROM charter WHERE leader = agents.id) AS leads,
           (SELECT count(*) FROM leases WHERE agent = agents.id) AS servers,
           EXISTS (SELECT FROM charter WHERE is_enrolled) AS is_enrolled,
           EXISTS (SELECT FROM letters WHERE recipient = $1) AS has_letters,
           now() AS database_time
    FROM agents WHERE expires_at > now() AND EXISTS (SELECT FROM renewed) ORDER BY id";

impl Seat {
    /// `None` if the row has expired.
    pub async fn renew(&self) -> Result<Option<Roll>> {
        let rolls = self.link.rows(RENEW, &[&self.id.0, &self.span.as_secs_f64()], roll_of_one).await?;
        Ok(rolls.into_iter().reduce(|mut roll, next| {
            roll.members.extend(next.members);
            roll
        }))
    }

    /// Becomes a worker if the charter has its fingerprint. Where nobody works, it first writes the charter anew, though
    /// with another fingerprint only if it `may_amend`. A foreign key keeps the charter as it is while anyone works.
    pub async fn seek_admission(&self, may_amend: bool) -> Result<()> {
        let fingerprint = &self.introduction.fingerprint;
        let amend = "INSERT INTO charter (fingerprint) VALUES ($1)
                     ON CONFLICT (is_the_one) DO UPDATE SET fingerprint = $1, is_enrolled = false
                     WHERE ($2 OR charter.fingerprint = $1) AND NOT EXISTS (SELECT FROM agents WHERE admitted_under IS NOT NULL)";
        self.link.run(amend, &[fingerprint, &may_amend]).await?;
        let admit = "UPDATE agents SET admitted_under = fingerprint
                     WHERE id = $1 AND fingerprint IN (SELECT fingerprint FROM charter) RETURNING id";
        let is_admitted = !self.link.rows(admit, &[&self.id.0], |_| Ok(())).await?.is_empty();
        if is_admitted { self.ring().await } else { Ok(()) }
    }

    /// The leader stays so for as long as its row lasts. The next roll tells whether it has won.
    pub async fn seek_leadership(&self) -> Result<()> {
        let seek = "UPDATE charter SET leader = $1 WHERE leader IS NULL RETURNING leader";
        let has_won = !self.link.rows(seek, &[&self.id.0], |_| Ok(())).await?.is_empty();
        if has_won { self.ring().await } else { Ok(()) }
    }

    pub async fn mark_enrolled(&self) -> Result<()> {
        self.link.run("UPDATE charter SET is_enrolled = true WHERE leader = $1", &[&self.id.0]).await?;
        self.ring().await
    }

    /// Gives those that it holds afterwards: the free ones, and those that it held already.
    pub async fn claim(&self, servers: &BTreeSet<ServerId>) -> Result<BTreeSet<ServerId>> {
        // In order, so that two agents that ask for the same cannot wait for each other.
        let claim = "WITH won AS (
                         INSERT INTO leases SELECT server, $1 FROM unnest($2::text[]) AS server ORDER BY server
                         ON CONFLICT DO NOTHING RETURNING server
                     )
                     SELECT server FROM won UNION SELECT server FROM leases WHERE agent = $1";
        let held = self.link.rows(claim, &[&self.id.0, &texts(servers)], |row| row.try_get::<_, String>(0)).await?;
        let held: BTreeSet<_> = held.into_iter().collect();
        Ok(servers.iter().filter(|server| held.contains(server.as_str())).cloned().collect())
    }

    pub async fn release(&self, servers: &BTreeSet<ServerId>) -> Result<()> {
        self.link
            .run("DELETE FROM leases WHERE agent = $1 AND server = ANY($2)", &[&self.id.0, &texts(servers)])
            .await?;
        self.ring().await
    }
}

fn texts(servers: &BTreeSet<ServerId>) -> Vec<&str> {
    servers.iter().map(ServerId::as_str).collect()
}

fn roll_of_one(row: &Row) -> std::result::Result<Roll, tokio_postgres::Error> {
    let role = match (row.try_get("leads")?, row.try_get("works")?) {
        (true, _) => Role::Leader,
        (false, true) => Role::Worker,
        (false, false) => Role::Standby,
    };
    let member = Member {
        id: AgentId(row.try_get("id")?),
        introduction: Introduction {
            name: row.try_get("name")?,
            version: row.try_get("version")?,
            fingerprint: row.try_get("fingerprint")?,
        },
        role,
        servers: row.try_get::<_, i64>("servers")?.try_into().unwrap_or_default(),
        published: row.try_get("published")?,
    };
    Ok(Roll {
        members: vec![member],
        is_enrolled: row.try_get("is_enrolled")?,
        has_letters: row.try_get("has_letters")?,
        database_time: row.try_get::<_, SystemTime>("database_time")?.into(),
    })
}
