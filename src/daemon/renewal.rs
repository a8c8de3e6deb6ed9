//! Keeps the token for Vault alive, and notices when one of the agent's own secrets there has changed.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::Daemon;
use crate::reconcile::blocking;

/// Only a look at the clock, unless something is due.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const READ_EVERY: Duration = Duration::from_secs(30);

pub async fn keep_up(daemon: Arc<Daemon>, configuration_changed: Arc<Notify>) {
    let (mut read_at, mut last_failure) = (Instant::now(), None::<Instant>);
    loop {
        sleep(LOOK_EVERY).await;
        let resolved = daemon.resolved();
        let Some(vault) = resolved.stores.vault.clone() else { continue };
        if vault.is_renewal_due() && last_failure.is_none_or(|at| at.elapsed() >= READ_EVERY) {
            let renewed = blocking(move || vault.renew()).await;
            last_failure = renewed
                .inspect_err(|error| tracing::warn!(error, "cannot renew the token for Vault"))
                .err()
                .map(|_| Instant::now());
        }
        if read_at.elapsed() >= READ_EVERY {
            if blocking(move || resolved.stores.has_rotated()).await {
                configuration_changed.notify_one();
            }
            read_at = Instant::now();
        }
    }
}
