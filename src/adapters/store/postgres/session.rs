//! One connection, for a thread that may block. No wait for the database is longer than its patience.

use std::collections::HashMap;
use std::str::FromStr;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::runtime::{self, Runtime};
use tokio_postgres::types::{FromSql, FromSqlOwned, ToSql};
use tokio_postgres::{Client, Error, Row, Statement};

use super::database::Connection;
use super::{Database, Result};
use crate::adapters::store::{Place, StoreError, decode};

const PATIENCE: Duration = Duration::from_secs(5);

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Session {
    database: Database,
    prepared: HashMap<&'static str, Statement>,
    client: Client,
    connection: Connection,
    /// It runs only while an answer is awaited.
    runtime: Runtime,
    patience: Duration,
    loss: Option<StoreError>,
    may_have_committed: bool,
}

impl Session {
    pub fn open(database: &Database) -> Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime =
            runtime.map_err(|error| database.place().refused(format!("{error}; raise this host's limits")))?;
        match runtime.block_on(database.connect()) {
            Ok((client, connection)) => Ok(Self {
                database: database.clone(),
                prepared: HashMap::new(),
                client,
                connection,
                runtime,
                patience: PATIENCE,
                loss: None,
                may_have_committed: false,
            }),
            Err(error) => {
                // Dropping it would wait for a name server that does not answer.
                runtime.shutdown_background();
                Err(error)
            }
        }
    }

    pub fn place(&self) -> &Place {
        self.database.place()
    }

    /// Every call fails from then on.
    pub fn is_lost(&self) -> bool {
        self.loss.is_some()
    }

    /// Whether it was lost between a commit and its answer.
    pub fn may_have_committed(&self) -> bool {
        self.may_have_committed
    }

    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.run("BEGIN")?;
        let result = work(self);
        let ending = self.run(if result.is_ok() { "COMMIT" } else { "ROLLBACK" });
        self.may_have_committed = result.is_ok() && self.is_lost();
        self.patience = PATIENCE;
        result.and_then(|value| ending.map(|()| value))
    }

    /// For the rest of the transaction, which works on whole tables.
    pub fn allow_long_statements(&mut self) -> Result<()> {
        self.patience = Duration::from_secs(125);
        self.run("SET LOCAL statement_timeout = '2min'")
    }

    /// Statements without parameters or results.
    pub fn run(&mut self, statements: &str) -> Result<()> {
        self.wait(async |client| client.batch_execute(statements).await)
    }

    /// Gives the number of rows that it changed.
    pub fn execute(&mut self, sql: &'static str, parameters: Parameters) -> Result<u64> {
        let statement = self.prepare(sql)?;
        self.wait(async |client| client.execute(&statement, parameters).await)
    }

    pub fn query<T>(
        &mut self,
        sql: &'static str,
        parameters: Parameters,
        read: impl Fn(Columns) -> Result<T>,
    ) -> Result<Vec<T>> {
        let statement = self.prepare(sql)?;
        let rows = self.wait(async |client| client.query(&statement, parameters).await)?;
        rows.into_iter().map(|row| read(Columns { row, place: self.place() })).collect()
    }

    /// For more rows than memory should hold. It needs a transaction.
    pub fn each(&mut self, query: &str, mut take: impl FnMut(Columns) -> Result<()>) -> Result<()> {
        self.run(&format!("DECLARE reading NO SCROLL CURSOR FOR {query}"))?;
        loop {
            let rows = self.wait(async |client| client.query("FETCH 100 FROM reading", &[]).await)?;
            if rows.is_empty() {
                return self.run("CLOSE reading");
            }
            rows.into_iter().try_for_each(|row| take(Columns { row, place: self.place() }))?;
        }
    }

    /// Of a query that gives one row of one column.
    pub fn value<T: FromSqlOwned>(&mut self, sql: &'static str, parameters: Parameters) -> Result<T> {
        self.query(sql, parameters, |row| row.get(0))?.pop().ok_or_else(|| self.place().damaged("a row is missing"))
    }

    fn prepare(&mut self, sql: &'static str) -> Result<Statement> {
        if let Some(statement) = self.prepared.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.wait(async |client| client.prepare(sql).await)?;
        self.prepared.insert(sql, statement.clone());
        Ok(statement)
    }

    fn wait<T>(&mut self, call: impl AsyncFnOnce(&Client) -> std::result::Result<T, Error>) -> Result<T> {
        let Self { database, client, connection, runtime, patience, loss, .. } = self;
        if let Some(loss) = loss {
            return Err(loss.clone());
        }
        let result = runtime.block_on(async {
            tokio::select! {
                biased;
                answer = call(client) => answer.map_err(|error| database.fault(&error)),
                ending = connection => Err(database.ended(ending)),
                () = tokio::time::sleep(*patience) => Err(database.silent_for(*patience)),
            }
        });
        if let Err(fault @ StoreError::Unreachable { .. }) = &result {
            *loss = Some(fault.clone());
        }
        result
    }
}

/// A row. What it holds wrongly is damage.
pub struct Columns<'a> {
    row: Row,
    pub place: &'a Place,
}

impl Columns<'_> {
    pub fn get<'r, T: FromSql<'r>>(&'r self, index: usize) -> Result<T> {
        self.row.try_get(index).map_err(|error| self.place.damaged(error))
    }

    /// A name or a keyword.
    pub fn parsed<T: FromStr<Err = String>>(&self, index: usize) -> Result<T> {
        self.get::<&str>(index)?.parse().map_err(|reason| self.place.damaged(reason))
    }

    /// NULL gives the default.
    pub fn json<T: DeserializeOwned + Default>(&self, index: usize) -> Result<T> {
        self.get::<Option<&str>>(index)?.map_or_else(|| Ok(T::default()), |text| decode(self.place, text))
    }
}
