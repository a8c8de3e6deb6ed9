//! What a token may do without a person. From the notes of Noust 4.3: no server of that release was seen.

use std::collections::BTreeMap;

use axum::http::Method;
use serde::Serialize;
use serde_json::{Value, json};

use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[Route::new("GET /config/approval-policy", "settings.read", table).newer()];

/// What becomes of a token's call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It runs.
    #[default]
    Alone,
    /// It is held for a person.
    Propose,
    /// 403 `approval_never`.
    Never,
}

/// By permission: in production, and elsewhere.
#[derive(Default)]
pub struct ApprovalPolicy(pub BTreeMap<&'static str, [Verdict; 2]>);

impl ApprovalPolicy {
    /// Whether the call needs approval. Method and route decide, so a dry run is held like a change.
    pub fn holds(&self, route: &Route, call: &Call, is_in_production: bool) -> Result<bool, Refusal> {
        let verdicts = self.0.get(route.permission).filter(|_| call.method != Method::GET && !call.caller.is_central);
        match verdicts.map_or(Verdict::Alone, |verdicts| verdicts[usize::from(!is_in_production)]) {
            Verdict::Never => Err(Refusal::new(403, "approval_never", "The approval policy forbids this to a token")),
            verdict => Ok(verdict == Verdict::Propose),
        }
    }
}

fn table(server: &mut Server, _: &Call) -> Outcome {
    let row = |(permission, [production, other]): (_, &[Verdict; 2])| {
        let cells = [
            ("assistant", "production", &Verdict::Propose),
            ("assistant", "other", &Verdict::Propose),
            ("token", "production", production),
            ("token", "other", other),
        ];
        let cell =
            |(caller, environment, value)| json!({ "caller": caller, "environment": environment, "value": value });
        json!({ "permission": permission, "cells": cells.map(cell) })
    };
    Reply::ok(json!({ "rows": server.approval_policy.0.iter().map(row).collect::<Value>() }))
}
