//! The store as a PostgreSQL database, which several agents may share.

mod archive;
mod database;
mod history;
mod identity;
mod managed;
mod posts;
mod schema;
mod session;
mod targets;
mod text;
mod url;

use std::time::{Duration, Instant};

pub use archive::{export, import};
pub use database::Database;
use session::Session;

use super::backend::{Backend, Move};
use super::{Cursor, Identity, ManagedEdit, StoreError, StoredTarget, Update};
use crate::model::names::{ConfigName, ResourceId, ServerId};
use crate::model::secret::Secret;
use crate::plan::ManagedFields;
use crate::policy::cluster::AgentId;
use crate::policy::target::Entry;

type Result<T> = std::result::Result<T, StoreError>;

/// After a failure to connect, calls fail at once for this long, so that a queue of them waits for one timeout.
const LEFT_ALONE_FOR: Duration = Duration::from_secs(1);

/// Where a shared store is, and what opens it.
#[derive(Clone)]
pub struct SharedStore {
    pub database: Database,
    /// Masks the key of the fingerprints.
    pub key: Option<Secret>,
}

pub struct Postgres {
    database: Database,
    /// Of the store that was opened. No other is ever read or written.
    incarnation: String,
    link: Link,
    writer: Writer,
}

#[derive(Clone, Copy)]
enum Writer {
    /// A command, which needs no seat.
    Person,
    /// Without a seat, it writes nothing.
    Agent(Option<AgentId>),
}

enum Link {
    /// As far as is known: an idle session is not watched.
    Up(Box<Session>),
    Lost,
    Down {
        since: Instant,
        fault: StoreError,
    },
}

impl Postgres {
    /// Sets the store up if nobody has.
    pub(super) fn open(shared: &SharedStore) -> Result<(Self, Identity)> {
        let mut session = Session::open(&shared.database)?;
        let identity = session.transaction(|db| {
            schema::migrate(db)?;
            identity::establish(db, shared.key.as_ref())
        })?;
        let (database, incarnation) = (shared.database.clone(), identity.incarnation.clone());
        Ok((Self { database, incarnation, link: Link::Up(session.into()), writer: Writer::Person }, identity))
    }

    /// `work` is one statement, which is its own snapshot.
    fn read<T>(&mut self, work: impl Fn(&mut Session) -> Result<T>) -> Result<T> {
        self.connected(work)
    }

    /// Every write is made here, as one transaction.
    fn write<T>(&mut self, work: impl Fn(&mut Session) -> Result<T>) -> Result<T> {
        let writer = self.writer;
        self.connected(|db| db.transaction(|db| writer.check(db).and_then(|()| work(db))))
    }

    /// If the session turns out to be lost, `work` is done again in a new one, unless it may have been committed.
    fn connected<T>(&mut self, work: impl Fn(&mut Session) -> Result<T>) -> Result<T> {
        match &mut self.link {
            Link::Down { since, fault } if since.elapsed() < LEFT_ALONE_FOR => return Err(fault.clone()),
            Link::Down { .. } | Link::Lost => {}
            Link::Up(session) => {
                let result = work(session);
                if !session.is_lost() {
                    return result;
                }
                let is_in_doubt = session.may_have_committed();
                self.link = Link::Lost;
                if is_in_doubt {
                    return result;
                }
            }
        }
        let down = |fault: &StoreError| Link::Down { since: Instant::now(), fault: fault.clone() };
        let mut session = self.reconnect().inspect_err(|fault| self.link = down(fault))?;
        let result = work(&mut session);
        self.link = match &result {
            Err(fault) if session.is_lost() => down(fault),
            _ => Link::Up(session.into()),
        };
        result
    }

    fn reconnect(&self) -> Result<Session> {
        let mut session = Session::open(&self.database)?;
        let is_set_up = schema::format(&mut session)? > 0;
        match is_set_up && identity::incarnation(&mut session)?.as_ref() == Some(&self.incarnation) {
            true => Ok(session),
            false => Err(StoreError::Replaced(self.database.place().clone())),
        }
    }
}

impl Writer {
    /// The lock keeps the seat, and with it the agent's leases, until the transaction has ended.
    fn check(self, db: &mut Session) -> Result<()> {
        let is_seated = "SELECT EXISTS (SELECT FROM agents WHERE id = $1 AND expires_at > now() FOR KEY SHARE)";
        match self {
            Self::Person => Ok(()),
            Self::Agent(Some(agent)) if db.value(is_seated, &[&agent.0])? => Ok(()),
            Self::Agent(_) => Err(StoreError::LeaseLost),
        }
    }
}

impl Backend for Postgres {
    fn act_as(&mut self, agent: Option<AgentId>) {
        // The store may have been replaced while this agent had no seat, and a new session finds that out.
        (self.writer, self.link) = (Writer::Agent(agent), Link::Lost);
    }

    fn names(&mut self) -> Result<Vec<(ConfigName, bool)>> {
        self.read(targets::names)
    }

    fn target(&mut self, name: &ConfigName) -> Result<StoredTarget> {
        self.read(|db| targets::load(db, name))
    }

    fn managed_fields(&mut self, server: &ServerId, target: &ConfigName) -> Result<ManagedFields> {
        self.read(|db| managed::load(db, server, target))
    }

    fn managed_by_others(&mut self, server: &ServerId, target: &ConfigName) -> Result<Vec<(ConfigName, ResourceId)>> {
        self.read(|db| managed::of_others(db, server, target))
    }

    fn set_managed(&mut self, edits: &[(ConfigName, ManagedEdit)]) -> Result<()> {
        self.write(|db| edits.iter().try_for_each(|(target, edit)| managed::save(db, target, edit)))
    }

    fn update(&mut self, update: &Update) -> Result<()> {
        self.write(|db| {
            targets::save(db, update)?;
            update.post.iter().try_for_each(|(series, key, entry)| posts::set(db, series, key, Some(entry)))?;
            update.managed.iter().try_for_each(|edit| managed::save(db, &update.target, edit))?;
            history::record(db, &update.history)
        })
    }

    fn reorganise(&mut self, moves: &[Move]) -> Result<()> {
        self.write(|db| moves.iter().try_for_each(|one| targets::carry_out(db, one)))
    }

    fn history(
        &mut self,
        target: Option<&ConfigName>,
        mut before: Option<Cursor>,
        take: &mut dyn FnMut(Cursor, String) -> bool,
    ) -> Result<()> {
        loop {
            let batch = self.read(|db| history::batch(db, target, before))?;
            before = batch.get(history::BATCH - 1).map(|(cursor, _)| *cursor);
            if !batch.into_iter().all(|(cursor, text)| take(cursor, text)) || before.is_none() {
                return Ok(());
            }
        }
    }

    fn open_drifts(&mut self, target: &ConfigName) -> Result<Vec<Entry>> {
        self.read(|db| history::open_drifts(db, target))
    }

    fn is_refused(&mut self, fingerprint: &str) -> Result<bool> {
        self.read(|db| db.value("SELECT EXISTS (SELECT FROM refused_tokens WHERE fingerprint = $1)", &[&fingerprint]))
    }

    fn set_refused(&mut self, fingerprint: &str, refused: bool) -> Result<()> {
        let statement = match refused {
            true => "INSERT INTO refused_tokens VALUES ($1) ON CONFLICT DO NOTHING",
            false => "DELETE FROM refused_tokens WHERE fingerprint = $1",
        };
        self.write(|db| db.execute(statement, &[&fingerprint]).map(drop))
    }

    fn post(&mut self, series: &str, key: &str) -> Result<Option<String>> {
        self.read(|db| posts::one(db, series, key))
    }

    fn posts(&mut self, series: &str) -> Result<Vec<(String, String)>> {
        self.read(|db| posts::all(db, series))
    }

    fn set_post(&mut self, series: &str, key: &str, entry: Option<&str>) -> Result<()> {
        self.write(|db| posts::set(db, series, key, entry))
    }
}
