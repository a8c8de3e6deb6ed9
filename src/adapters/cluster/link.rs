//! A connection that is made again when it is lost, and on which no call waits for long.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{AsyncMessage, Client, Row, Statement};
use tokio_util::task::AbortOnDropHandle;

use super::Result;
use crate::adapters::store::Database;
use crate::adapters::tasks;

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Link {
    database: Database,
    patience: Duration,
    open: tokio::sync::Mutex<Option<Arc<Open>>>,
    bell: Arc<Notify>,
}

struct Open {
    client: Client,
    prepared: Mutex<BTreeMap<&'static str, Statement>>,
    driver: AbortOnDropHandle<()>,
}

impl Link {
    pub fn new(database: Database, patience: Duration) -> Self {
        Self { database, patience, open: tokio::sync::Mutex::default(), bell: Arc::default() }
    }

    pub async fn run(&self, statement: &'static str, parameters: Parameters<'_>) -> Result<()> {
        self.rows(statement, parameters, |_| Ok(())).await.map(drop)
    }

    /// The value of a statement that always gives one.
    pub async fn one<T: FromSqlOwned>(&self, statement: &'static str, parameters: Parameters<'_>) -> Result<T> {
        let value = self.rows(statement, parameters, |row| row.try_get(0)).await?.pop();
        value.ok_or_else(|| self.database.ended(Ok(())))
    }

    pub async fn rows<T>(
        &self,
        statement: &'static str,
        parameters: Parameters<'_>,
        read: impl Fn(&Row) -> std::result::Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>> {
        let silence = || self.database.silent_for(self.patience);
        let open = timeout(self.patience, self.open()).await.map_err(|_| silence())??;
        let Ok(rows) = timeout(self.patience, open.query(statement, parameters)).await else {
            open.driver.abort();
            return Err(silence());
        };
        rows.and_then(|rows| rows.iter().map(read).collect()).map_err(|error| self.database.fault(&error))
    }

    pub async fn ring(&self) -> Result<()> {
        self.run("NOTIFY noust_agent", &[]).await
    }

    pub async fn rung(&self) {
        self.bell.notified().await;
    }

    async fn open(&self) -> Result<Arc<Open>> {
        let mut open = self.open.lock().await;
        if let Some(sound) = open.as_ref().filter(|open| !open.driver.is_finished()) {
            return Ok(sound.clone());
        }
        let ((client, mut connection), bell) = (self.database.connect().await?, self.bell.clone());
        // A failure of the connection reaches the callers as that of their calls.
        let drive = async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                if matches!(message, AsyncMessage::Notification(_)) {
                    bell.notify_one();
                }
            }
        };
        let driver = AbortOnDropHandle::new(tasks::spawn("database connection", drive));
        client.batch_execute("LISTEN noust_agent").await.map_err(|error| self.database.fault(&error))?;
        Ok(open.insert(Arc::new(Open { client, prepared: Mutex::default(), driver })).clone())
    }
}

impl Open {
    async fn query(
        &self,
        text: &'static str,
        parameters: Parameters<'_>,
    ) -> std::result::Result<Vec<Row>, tokio_postgres::Error> {
        let known = self.prepared.lock().get(text).cloned();
        let statement = match known {
            Some(statement) => statement,
            None => self.client.prepare(text).await?,
        };
        self.prepared.lock().entry(text).or_insert_with(|| statement.clone());
        self.client.query(&statement, parameters).await
    }
}
