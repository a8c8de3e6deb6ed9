//! What came of applying a declaration. The server says `applied` even when every step has failed.

use serde::Deserialize;
use serde_json::Value;

use super::Sent;
use crate::noust::{Api, ApiError, Cause};

#[derive(Deserialize)]
struct Report {
    applied: bool,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    part: String,
    applied: bool,
    detail: String,
}

impl Api {
    pub(super) fn interpret_steps(&self, reply: &Value) -> Result<Sent, ApiError> {
        let Some(Report { steps, .. }) = Report::deserialize(reply).ok().filter(|report| report.applied) else {
            return Err(ApiError::new(Cause::Interrupted, "the server does not say that it applied the declaration"));
        };
        let describe = |steps: &[&Step]| {
            let lines: Vec<_> = steps.iter().map(|step| format!("{}: {}", step.part, step.detail)).collect();
            self.clean(&lines.join("\n"))
        };
        // The names are served without it, as after any other way of adding one.
        let (certificates, failures): (Vec<_>, Vec<_>) =
            steps.iter().filter(|step| !step.applied).partition(|step| step.part.starts_with("certificate"));
        if !failures.is_empty() {
            Err(ApiError::new(Cause::Refused, describe(&failures)))
        } else if !certificates.is_empty() {
            Ok(Sent::DoneWithoutCertificate(describe(&certificates)))
        } else {
            Ok(if steps.is_empty() { Sent::Unchanged } else { Sent::Done })
        }
    }
}
