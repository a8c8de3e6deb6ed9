//! What the server lets a token do without a person. It judges by method and route, so it holds dry runs too.

use serde::Deserialize;

use super::Answer;
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, ApiError, Cause, NoustVersion};
use crate::model::names::Site;
use crate::plan::facts::{ApprovalPolicy, Verdict, Verdicts};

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
        if self.is_blind_to_policy().await? {
            return Ok(None);
        }
        if !self.is_at_least(&Site::HERE, NoustVersion::WITH_APPROVAL_POLICY).await? {
            return Ok(Some(ApprovalPolicy::default()));
        }
        let verdicts = |row: &Row| Verdicts { production: row.verdict("production"), other: row.verdict("other") };
        match self.get(&Site::HERE, "/config/approval-policy").await {
            Ok(Table { rows }) => {
                Ok(Some(ApprovalPolicy(rows.iter().map(|row| (row.permission.clone(), verdicts(row))).collect())))
            }
            Err(error) if matches!(error.cause, Cause::Forbidden | Cause::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The server has a policy, of which the token learns only by having a call held.
    pub(super) async fn is_blind_to_policy(&self) -> Answer<bool> {
        let introduction = self.introduction(&Site::HERE).await?;
        Ok(introduction.is_at_least(NoustVersion::WITH_APPROVAL_POLICY) && !introduction.shows_settings)
    }

    /// A plan must open no request for approval: nobody wants it, and its body may hold secrets.
    pub(in crate::adapters::noust) async fn ask_unless_held(
        &self,
        question: &Call,
        permission: &'static str,
    ) -> Answer<Vec<u8>> {
        self.require_alone(permission).await?;
        match self.exchange(question, None).await {
            Err(error) if matches!(error.cause, Cause::Held { .. }) || error.code == "approval_never" => {
                self.client.held_permissions.lock().insert(permission);
                Err(ApiError::not_asked(permission))
            }
            outcome => outcome,
        }
    }

    /// It reads the policy each time: a reading from before a change of it would open a request.
    pub(super) async fn require_alone(&self, permission: &str) -> Answer<()> {
        let is_restricted = match self.approval_policy().await? {
            Some(policy) => policy.restricts(permission),
            None => self.client.held_permissions.lock().contains(permission),
        };
        if is_restricted { Err(ApiError::not_asked(permission)) } else { Ok(()) }
    }

    /// No policy holds a GET, but whoever sets revealing to `never` means that too.
    pub(super) async fn require_leave_to_reveal(&self) -> Answer<()> {
        match self.approval_policy().await?.unwrap_or_default().strictest("secrets.reveal") {
            Verdict::Never => Err(ApiError::not_asked("secrets.reveal")),
            Verdict::Alone | Verdict::Propose => Ok(()),
        }
    }
}
