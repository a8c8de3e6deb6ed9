//! What the server lets a token do without a person. It judges by method and route, so it holds dry runs too.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use super::Answer;
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, ApiError, Cause, NoustVersion};
use crate::model::names::Site;
use crate::plan::facts::{ApprovalPolicy, Verdict, Verdicts};

/// The questions of one plan share one reading.
const FRESH_FOR: Duration = Duration::from_secs(5);

/// What a client knows of its server's policy.
#[derive(Default)]
pub struct KnownPolicy {
    table: Option<(Instant, Option<ApprovalPolicy>)>,
    /// The permissions whose questions were held, which is all that a token without `settings.read` can learn.
    met: BTreeSet<&'static str>,
}

#[derive(Deserialize)]
struct Table {
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    permission: String,
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    caller: String,
    environment: String,
    value: String,
}

impl Row {
    fn verdict(&self, environment: &str) -> Verdict {
        let cell = self.cells.iter().find(|cell| cell.caller == "token" && cell.environment == environment);
        match cell.map(|cell| &*cell.value) {
            None | Some("alone") => Verdict::Alone,
            Some("never") => Verdict::Never,
            Some(_) => Verdict::Propose,
        }
    }
}

impl Api {
    /// `None` if the token may not read it. A central judges the calls to its nodes.
    pub async fn approval_policy(&self) -> Answer<Option<ApprovalPolicy>> {
        if !self.is_at_least(&Site::HERE, NoustVersion::WITH_APPROVAL_POLICY).await? {
            return Ok(Some(ApprovalPolicy::default()));
        }
        let table = match self.get::<Table>(&Site::HERE, "/config/approval-policy").await {
            Ok(Table { rows }) => {
                let verdicts =
                    |row: &Row| Verdicts { production: row.verdict("production"), other: row.verdict("other") };
                Some(ApprovalPolicy(rows.iter().map(|row| (row.permission.clone(), verdicts(row))).collect()))
            }
            Err(error) if matches!(error.cause, Cause::Forbidden | Cause::NotFound) => None,
            Err(error) => return Err(error),
        };
        let mut known = self.client.policy.lock();
        if table.is_some() {
            known.met.clear();
        }
        known.table = Some((Instant::now(), table.clone()));
        Ok(table)
    }

    /// A plan must open no request for approval: nobody wants it, and its body may hold secrets.
    pub(in crate::adapters::noust) async fn ask_unless_held(
        &self,
        question: &Call,
        permission: &'static str,
    ) -> Answer<Vec<u8>> {
        if self.would_hold(permission).await? {
            return Err(ApiError::not_asked(permission));
        }
        match self.exchange(question, None).await {
            Err(error) if matches!(error.cause, Cause::Held { .. }) || error.code == "approval_never" => {
                self.client.policy.lock().met.insert(permission);
                Err(ApiError::not_asked(permission))
            }
            outcome => outcome,
        }
    }

    async fn would_hold(&self, permission: &str) -> Answer<bool> {
        let recent = self.client.policy.lock().table.clone().filter(|(read_at, _)| read_at.elapsed() < FRESH_FOR);
        let table = match recent {
            Some((_, table)) => table,
            None => self.approval_policy().await?,
        };
        Ok(table.is_some_and(|table| table.restricts(permission)) || self.client.policy.lock().met.contains(permission))
    }
}
