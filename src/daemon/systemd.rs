//! Tells the service manager how the daemon is. Without one, all of it does nothing.

use sd_notify::NotifyState;
use tokio::time::Interval;

/// Once it listens: a server that is down must not keep the agent from starting.
pub fn ready() {
    notify(&[NotifyState::Ready]);
}

pub fn reloading() {
    if let Ok(now) = NotifyState::monotonic_usec_now() {
        notify(&[NotifyState::Reloading, now]);
    }
}

pub fn stopping() {
    notify(&[NotifyState::Stopping]);
}

/// Fed from the thread that runs the passes, so that it starves if they are stuck.
pub struct Watchdog(Option<Interval>);

impl Watchdog {
    pub fn new() -> Self {
        Self(
            sd_notify::watchdog_enabled()
                .map(|patience| patience / 3)
                .filter(|period| !period.is_zero())
                .map(tokio::time::interval),
        )
    }

    pub async fn feed(&mut self) {
        let Some(interval) = &mut self.0 else { return std::future::pending().await };
        interval.tick().await;
        notify(&[NotifyState::Watchdog]);
    }
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}
