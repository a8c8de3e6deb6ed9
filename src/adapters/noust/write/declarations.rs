//! What came of applying a declaration. The server says `applied` even when every step has failed.

use serde::Deserialize;
use serde_json::Value;

use super::Sent;
use crate::adapters::noust::{ApiError, Cause};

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

/// `clean` makes the server's words fit to show.
pub fn interpret(reply: &Value, clean: impl Fn(&str) -> String) -> Result<Sent, ApiError> {
    let Some(Report { steps, .. }) = Report::deserialize(reply).ok().filter(|report| report.applied) else {
        return Err(ApiError::new(Cause::Interrupted, "the server does not say that it applied the declaration"));
    };
    let describe = |steps: &[&Step]| {
        let lines: Vec<_> = steps.iter().map(|step| format!("{}: {}", step.part, step.detail)).collect();
        clean(&lines.join("\n"))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(steps: &[(&str, bool)]) -> Result<Sent, String> {
        let steps = steps.iter().map(|(part, applied)| json!({ "part": part, "applied": applied, "detail": "why" }));
        let reply = json!({ "applied": true, "steps": steps.collect::<Value>() });
        interpret(&reply, str::to_owned).map_err(|error| error.message)
    }

    #[test]
    fn any_failed_step_but_the_certificate_fails_the_change() {
        let (added, uncovered) = (("alias a.test", true), ("certificate", false));
        assert_eq!(after(&[]), Ok(Sent::Unchanged));
        assert_eq!(after(&[added]), Ok(Sent::Done));
        assert_eq!(after(&[added, uncovered]), Ok(Sent::DoneWithoutCertificate("certificate: why".into())));
        assert_eq!(after(&[added, ("alias b.test", false), uncovered]), Err("alias b.test: why".into()));
    }
}
