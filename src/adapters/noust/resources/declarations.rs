//! An application's declaration: what the server exports, and applying one section of it.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, write_to};
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, ApiError, Cause, Sent};
use crate::documents::declaration::Exported;
use crate::model::names::{Domain, ResourceId, Site};
use crate::model::secret::Secret;
use crate::plan::Kind;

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

pub async fn export(api: &Api, site: &Site, domain: &Domain) -> Answer<Exported> {
    #[derive(Deserialize)]
    struct Reply {
        declaration: Secret,
    }
    let Reply { declaration } = api.get(site, &format!("/apps/{domain}/declaration")).await?;
    Ok(Exported::new(declaration))
}

/// `document` holds the one section of this kind.
pub fn apply(application: &ResourceId, kind: Kind, document: &Secret) -> Call {
    let body = json!({ "declaration": document.expose(), "confirm": kind.spec().needs_consent });
    write_to(application, Method::POST, "apply", body)
}

/// The server says `applied` even when every step has failed. `clean` makes its words fit to show.
pub fn interpret(reply: &Value, clean: impl Fn(&str) -> String) -> Answer<Sent> {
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
