//! Keeps the token for Vault alive, and notices when one of the agent's own secrets in Vault or AWS has changed.

use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::Daemon;
use crate::adapters::secret_stores::{Expiry, Vault};
use crate::adapters::tasks::blocking;

/// Only a look at the clock, unless something is due.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const READ_EVERY: Duration = Duration::from_secs(30);
const WARN_EVERY: Duration = Duration::from_secs(24 * 3600);

pub async fn keep_up(daemon: Arc<Daemon>, configuration_changed: Arc<Notify>) {
    let (mut read_at, mut warned) = (Instant::now(), None);
    loop {
        sleep(LOOK_EVERY).await;
        let resolved = daemon.resolved();
        if let Some(vault) = resolved.stores.vault() {
            renew(vault.clone()).await;
            warn_of_expiry(vault, &mut warned);
        }
        if resolved.stores.can_rotate_unseen() && read_at.elapsed() >= READ_EVERY {
            if blocking(move || resolved.stores.has_rotated()).await {
                configuration_changed.notify_one();
            }
            read_at = Instant::now();
        }
    }
}

async fn renew(vault: Arc<Vault>) {
    if vault.is_renewal_due()
        && let Err(error) = blocking(move || vault.renew()).await
    {
        tracing::warn!(error, "cannot renew the token for Vault");
    }
}

/// Once a day, and when more becomes known.
fn warn_of_expiry(vault: &Vault, warned: &mut Option<(Expiry, Instant)>) {
    let Some(expiry) = vault.expiry() else { return };
    let is_told =
        warned.is_some_and(|(told, at)| discriminant(&told) == discriminant(&expiry) && at.elapsed() < WARN_EVERY);
    if !is_told {
        if let Some(reason) = expiry.warning() {
            tracing::warn!(reason, remedy = Expiry::REMEDY, "the token for Vault will not last");
        }
        *warned = Some((expiry, Instant::now()));
    }
}
