//! Whether Vault takes the agent's login, and for how long. Each target's own secrets are tried with the target.

use super::report::{Area, Finding, Report};
use crate::adapters::secret_stores::{Expiry, Vault};
use crate::adapters::tasks::blocking;
use crate::daemon::ResolvedConfig;

pub async fn examine_all(resolved: &ResolvedConfig, report: &mut Report) {
    if let Some(vault) = resolved.stores.vault().cloned() {
        report.add(Area::SecretStore, "vault", blocking(move || judge(&vault)).await);
    }
}

fn judge(vault: &Vault) -> Finding {
    match vault.renew().map(|()| vault.expiry().and_then(Expiry::warning)) {
        Ok(None) => Finding::ok("it takes the login, and renewing keeps it"),
        Ok(Some(warning)) => Finding::warning(warning, Expiry::REMEDY),
        Err(error) => Finding::failed(error, "correct the configuration's `vault`, or see what `vault status` says"),
    }
}
