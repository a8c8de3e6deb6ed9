use std::io;

use futures_util::StreamExt;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook_tokio::Signals;
use tokio_util::sync::CancellationToken;

use crate::adapters::tasks;

/// The first SIGTERM or SIGINT stops the work between two changes. A second one ends the process at once.
pub fn stop_on_signal(stop: CancellationToken) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    tasks::spawn("signals", async move {
        signals.next().await;
        tracing::info!("stopping after the change that is under way");
        stop.cancel();
        signals.next().await;
        std::process::exit(1);
    });
    Ok(())
}
