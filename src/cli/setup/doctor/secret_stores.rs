//! Whether the agent can log in to each store. Each target's own secrets are tried with the target.

use super::report::{Area, Finding, Report};
use crate::adapters::secret_stores::{Aws, Expiry, Vault};
use crate::adapters::tasks::blocking;
use crate::daemon::ResolvedConfig;

pub async fn examine_all(resolved: &ResolvedConfig, report: &mut Report) {
    if let Some(vault) = resolved.stores.vault().cloned() {
        report.add(Area::SecretStore, "vault", blocking(move || judge_vault(&vault)).await);
    }
    if let Some(aws) = resolved.stores.aws().cloned() {
        report.add(Area::SecretStore, "aws", blocking(move || judge_aws(&aws)).await);
    }
}

fn judge_aws(aws: &Aws) -> Finding {
    let achieved = match &aws.settings().role {
        Some(role) => format!("it has assumed {}", role.arn),
        None => "it has found credentials".into(),
    };
    match aws.log_in() {
        Ok(region) => Finding::ok(format!("{achieved}, and reads in {region}")),
        Err(error) => {
            Finding::failed(error, "correct the configuration's `aws`, or the credentials of the agent's user")
        }
    }
}

fn judge_vault(vault: &Vault) -> Finding {
    match vault.renew().map(|()| vault.expiry().and_then(Expiry::warning)) {
        Ok(None) => Finding::ok("it takes the login, and renewing keeps it"),
        Ok(Some(warning)) => Finding::warning(warning, Expiry::REMEDY),
        Err(error) => Finding::failed(error, "correct the configuration's `vault`, or see what `vault status` says"),
    }
}
