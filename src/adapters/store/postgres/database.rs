//! How to connect to a database, and what its errors mean.

use std::error::Error as _;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::config::SslMode;
use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::DatabaseUrl;
use crate::adapters::store::{Place, StoreError};
use crate::adapters::{http_client, secret_stores};
use crate::model::secret::Secret;

pub type Connection = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// For each host of the URL.
const CONNECT_WITHIN: Duration = Duration::from_secs(3);
/// Often enough for a router to remember an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// A frozen agent soon holds no lock. A statement outwaits such a lock, and ends before its sender gives it up.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '2s'; SET statement_timeout = '4s';
                        SET default_transaction_isolation = 'read committed'";

#[derive(Clone)]
pub struct Database {
    config: Arc<Config>,
    tls: MakeRustlsConnect,
    place: Place,
}

impl Database {
    /// `authorities` take the place of the URL's `sslrootcert`, whose path starts at `folder`. It blocks.
    pub fn new(url: &Secret, authorities: Option<&[u8]>, folder: &Path) -> Result<Self, String> {
        let url = DatabaseUrl::parse(url, authorities.is_some())?;
        let mut tls = match (authorities, &url.root_certificates) {
            _ if url.config.get_ssl_mode() == SslMode::Disable => http_client::nobody(),
            (Some(authorities), _) => http_client::trusting(authorities),
            (None, Some(path)) => http_client::trusting(&secret_stores::read_file(&folder.join(path))?),
            (None, None) => http_client::the_system(),
        }?;
        tls.alpn_protocols = vec![b"postgresql".into()];
        let (place, mut config) = (Place::Database(url.name().into()), url.config);
        let keepalive = config.get_keepalives_idle().min(KEEPALIVE);
        config.connect_timeout(CONNECT_WITHIN).keepalives_idle(keepalive);
        if config.get_application_name().is_none() {
            config.application_name("noust-agent");
        }
        Ok(Self { config: Arc::new(config), tls: MakeRustlsConnect::new(tls), place })
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The client gets no answer unless the caller polls the connection.
    pub async fn connect(&self) -> Result<(Client, Connection), StoreError> {
        let connect = async {
            let connected = self.config.connect(self.tls.clone()).await;
            let (client, mut connection) = connected.map_err(|error| self.fault(&error))?;
            tokio::select! {
                set = client.batch_execute(SETTINGS) => set.map_err(|error| self.fault(&error))?,
                ending = &mut connection => return Err(self.ended(ending)),
            }
            Ok((client, connection))
        };
        // One share more than there are hosts, for logging in to the last.
        let limit = CONNECT_WITHIN.saturating_mul(u32::try_from(self.config.get_hosts().len() + 1).unwrap_or(u32::MAX));
        tokio::time::timeout(limit, connect).await.unwrap_or_else(|_| Err(self.silent_for(limit)))
    }

    /// It is `Unreachable` if a new connection may do better.
    pub fn fault(&self, error: &Error) -> StoreError {
        if let Some(said) = error.as_db_error() {
            return self.refusal(said);
        }
        let (cause, is_io) =
            (http_client::root_cause(error), error.source().is_some_and(<dyn std::error::Error>::is::<io::Error>));
        let raw = error.source().map(ToString::to_string).unwrap_or_default();
        if let Some(fault) = http_client::certificate_fault(&raw) {
            self.place.refused(fault.replace(" or with --ca-file", " of `store`"))
        } else if let Some(fault) = http_client::handshake_fault(&raw) {
            self.place.refused(fault)
        } else if is_io || error.is_closed() {
            self.unreachable(cause)
        } else if cause.contains("does not support TLS") {
            self.place.refused("it offers no TLS: set `ssl = on` there, or add sslmode=disable to the URL")
        } else {
            self.place.refused(format!("{error}: {cause}; check the URL in `store.postgres`"))
        }
    }

    /// For a connection that has come to its end.
    pub fn ended(&self, ending: Result<(), Error>) -> StoreError {
        let reason = |error: Error| match error.as_db_error() {
            Some(said) => said.message().into(),
            None => http_client::root_cause(&error),
        };
        self.unreachable(ending.map_or_else(reason, |()| "connection closed".into()))
    }

    pub fn silent_for(&self, wait: Duration) -> StoreError {
        self.unreachable(format!("no answer within {}", humantime::format_duration(wait)))
    }

    fn unreachable(&self, reason: String) -> StoreError {
        StoreError::Unreachable { place: self.place.clone(), reason }
    }

    /// Only the message is used: the details quote rows.
    fn refusal(&self, said: &DbError) -> StoreError {
        let (code, message) = (said.code(), said.message());
        let is_passing = ["08", "57P"].iter().any(|class| code.code().starts_with(class));
        let remedy = match *code {
            _ if is_passing => return self.unreachable(message.into()),
            // The second is what a primary says once it has become a standby.
            SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT | SqlState::READ_ONLY_SQL_TRANSACTION => {
                return self.unreachable(message.into());
            }
            SqlState::INVALID_PASSWORD => "check the user and the password in `store.postgres`",
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
                "check the user and `sslmode` in `store.postgres`, and the database's pg_hba.conf"
            }
            SqlState::INVALID_CATALOG_NAME => "create it, with the agent's user as its owner",
            SqlState::INSUFFICIENT_PRIVILEGE | SqlState::INVALID_SCHEMA_NAME => {
                "make the agent's user the owner of the database and of its tables"
            }
            SqlState::DUPLICATE_TABLE => "give the agents a database of their own",
            SqlState::TOO_MANY_CONNECTIONS => "raise its max_connections",
            SqlState::DISK_FULL => "make room on its disk",
            SqlState::QUERY_CANCELED => "look for its load, and for a session that holds a lock",
            SqlState::UNDEFINED_TABLE | SqlState::UNDEFINED_COLUMN | SqlState::DATA_CORRUPTED => {
                return self.place.damaged(message);
            }
            _ => "see the database's log",
        };
        self.place.refused(format!("{message}; {remedy}"))
    }
}
