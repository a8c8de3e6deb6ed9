//! What one agent tells another. A letter may arrive twice, which its number shows, and goes with its recipient's row.

use super::{Result, Seat};
use crate::policy::cluster::AgentId;

#[derive(Debug, Clone)]
pub struct Envelope {
    /// The recipient of one that is sent, and the sender of one that has come.
    pub peer: AgentId,
    /// Rises with each letter of the sender.
    pub serial: i64,
    pub body: String,
}

impl Seat {
    pub async fn send(&self, letters: &[Envelope]) -> Result<()> {
        let ((peers, serials), bodies) = (keys(letters), Vec::from_iter(letters.iter().map(|letter| &letter.body)));
        let send = "INSERT INTO letters (sender, recipient, serial, body)
                    SELECT $1, recipient, serial, body
                    FROM unnest($2::bigint[], $3::bigint[], $4::text[]) AS sent (recipient, serial, body)
                    WHERE recipient IN (SELECT id FROM agents) ON CONFLICT DO NOTHING";
        self.link.run(send, &[&self.id.0, &peers, &serials, &bodies]).await
    }

    /// Each sender's in the order of sending.
    pub async fn letters(&self) -> Result<Vec<Envelope>> {
        let select = "SELECT sender, serial, body FROM letters WHERE recipient = $1 ORDER BY sender, serial";
        let read = |row: &tokio_postgres::Row| {
            Ok(Envelope { peer: AgentId(row.try_get(0)?), serial: row.try_get(1)?, body: row.try_get(2)? })
        };
        self.link.rows(select, &[&self.id.0], read).await
    }

    pub async fn discard(&self, letters: &[Envelope]) -> Result<()> {
        let (peers, serials) = keys(letters);
        let delete = "DELETE FROM letters
                      WHERE recipient = $1 AND (sender, serial) IN (SELECT * FROM unnest($2::bigint[], $3::bigint[]))";
        self.link.run(delete, &[&self.id.0, &peers, &serials]).await
    }
}

fn keys(letters: &[Envelope]) -> (Vec<i64>, Vec<i64>) {
    letters.iter().map(|letter| (letter.peer.0, letter.serial)).unzip()
}
