//! How each thing stands, as its holder tells the other agents. Only the newest word on a subject is kept.

use super::{Result, Seat};
use crate::policy::cluster::AgentId;

pub struct Bulletin {
    pub subject: String,
    pub body: String,
}

impl Seat {
    /// So that one statement is neither slow nor large.
    pub const BULLETINS_AT_ONCE: usize = 50;

    /// They are numbered under the lock of the agent's own row, so a reader that has seen one has seen all before it.
    pub async fn publish(&self, bulletins: &[Bulletin]) -> Result<()> {
        let (subjects, bodies): (Vec<_>, Vec<_>) = bulletins.iter().map(|one| (&one.subject, &one.body)).unzip();
        let publish = "WITH counted AS (
                           UPDATE agents SET published = published + cardinality($2::text[]) WHERE id = $1 RETURNING published
                       )
                       INSERT INTO bulletins (subject, agent, serial, body)
                       SELECT subject, $1, published - cardinality($2) + place, body
                       FROM counted, unnest($2, $3::text[]) WITH ORDINALITY AS news (subject, body, place)
                       ON CONFLICT (subject) DO UPDATE SET agent = $1, serial = excluded.serial, body = excluded.body";
        self.link.run(publish, &[&self.id.0, &subjects, &bodies]).await
    }

    /// The next few of an agent, each with its serial number.
    pub async fn bulletins(&self, of: AgentId, after: i64) -> Result<Vec<(i64, Bulletin)>> {
        let select =
            "SELECT serial, subject, body FROM bulletins WHERE agent = $1 AND serial > $2 ORDER BY serial LIMIT $3";
        let read = |row: &tokio_postgres::Row| {
            Ok((row.try_get(0)?, Bulletin { subject: row.try_get(1)?, body: row.try_get(2)? }))
        };
        self.link.rows(select, &[&of.0, &after, &(Self::BULLETINS_AT_ONCE as i64)], read).await
    }
}
