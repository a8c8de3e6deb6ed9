//! Whether each forge takes its token, and for how long.

use super::report::{Area, Finding, Report};
use crate::adapters::forge::{Access, Forge, ForgeError};
use crate::adapters::sign_in::SignInError;
use crate::daemon::ResolvedConfig;
use crate::policy::messages::ForgeKind;

pub const GRANT_PERMISSION: &str = "change \"Permissions & events\" in the settings of the app on GitHub";

pub async fn examine_all(resolved: &ResolvedConfig, report: &mut Report) {
    for (name, forge) in &resolved.reporting.forges {
        let mut targets = resolved.targets.values().filter(|target| target.identity.repository == *name);
        let mut references = Vec::new();
        for reference in targets.clone().map(|target| target.config.reference()) {
            if !references.contains(&reference) {
                references.push(reference);
            }
        }
        let findings = match forge.check(&references).await {
            Ok(access) => {
                let is_needed = targets.any(|target| target.config.proposes());
                let mut findings = judge(forge.settings.kind, &access);
                findings.push(judge_proposing(forge, forge.check_proposing().await, is_needed));
                findings
            }
            Err(error) => vec![Finding::failed(&error, remedy_for(forge, &error))],
        };
        findings.into_iter().for_each(|finding| report.add(Area::Forge, name, finding));
    }
}

fn judge(kind: ForgeKind, access: &Access) -> Vec<Finding> {
    let mut findings = vec![Finding::ok(format!("{kind} takes the token, as far as can be told without a change"))];
    findings.extend(access.expires_at.map(Finding::expiry));
    if access.plan_passes_for_pipeline {
        findings.push(Finding::warning(
            "the project has \"Pipelines must succeed\", which a plan's status satisfies alone while no other job exists",
            "have CI run a job for every merge request, or set `statuses: false`",
        ));
    }
    findings
}

/// Without `propose` and `updates` only `--propose` takes the right, so a token may well be meant to lack it.
fn judge_proposing(forge: &Forge, checked: Result<(), ForgeError>, is_needed: bool) -> Finding {
    match checked {
        Ok(()) => Finding::ok("the token may make branches and open pull requests"),
        Err(error) if is_needed => {
            Finding::failed(format!("nothing can be proposed: {error}"), remedy_for(forge, &error))
        }
        Err(error) => Finding::skipped(format!("`--propose` would not work: {error}")),
    }
}

fn remedy_for(forge: &Forge, error: &ForgeError) -> &'static str {
    match error {
        ForgeError::SignIn(error) => remedy_for_app(error),
        ForgeError::Forbidden { .. } if forge.is_called_as_app() => GRANT_PERMISSION,
        ForgeError::Unauthenticated(_) | ForgeError::Forbidden { .. } => {
            "put a token that will do in `forge.token`; without that key, the repository's own is used"
        }
        ForgeError::Limited(_) => "run this again after that",
        ForgeError::Unreachable(_) => "check `forge.api`, the network, and the repository's `proxy` and `ca_file`",
        ForgeError::NotFound(_)
        | ForgeError::Moved
        | ForgeError::NoPullRequests
        | ForgeError::Rejected(_)
        | ForgeError::Garbled(_) => {
            "correct the repository's `forge`, or remove it to do without comments and statuses"
        }
    }
}

pub fn remedy_for_app(error: &SignInError) -> &'static str {
    match error {
        SignInError::Refused(_) => "correct the repository's `github_app`, or the app's settings on GitHub",
        SignInError::Unavailable { .. } => {
            "check that this host reaches GitHub's API, with the repository's `proxy` and `ca_file`, and run this again"
        }
    }
}
