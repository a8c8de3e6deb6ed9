//! Tells a server that hangs from a call that is slow, long before the call times out.

use std::time::Duration;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

/// A call that takes longer has the server asked something that costs it nothing.
const SUSPICIOUS_AFTER: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const BETWEEN_PROBES: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Silence {
    since: Mutex<Option<DateTime<Utc>>>,
    probing: tokio::sync::Mutex<()>,
}

impl Silence {
    pub fn since(&self) -> Option<DateTime<Utc>> {
        *self.since.lock()
    }

    /// `probe` says whether it was answered. Any answer, to the call or to a probe, ends a silence.
    pub async fn watch<T, E, P: Future<Output = bool>>(
        &self,
        call: impl Future<Output = Result<T, E>>,
        probe: impl Fn() -> P,
    ) -> Result<T, E> {
        let sent_at = Utc::now();
        let keep_probing = async {
            sleep(SUSPICIOUS_AFTER).await;
            let _alone = self.probing.lock().await;
            loop {
                let was_answered = timeout(PROBE_TIMEOUT, probe()).await == Ok(true);
                let since = self.since().unwrap_or(sent_at);
                *self.since.lock() = (!was_answered).then_some(since);
                sleep(BETWEEN_PROBES).await;
            }
        };
        let result = tokio::select! {
            result = call => result,
            never = keep_probing => never,
        };
        self.since.lock().take_if(|_| result.is_ok());
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_hang_shows_in_seconds_and_a_slow_call_never() {
        for (probe_takes, is_silent) in [(1, false), (3600, true)] {
            let silence = Silence::default();
            let call = async {
                sleep(Duration::from_secs(6)).await;
                Ok::<_, ()>(silence.since().is_some())
            };
            let probe = || async move {
                sleep(Duration::from_secs(probe_takes)).await;
                true
            };
            assert_eq!(silence.watch(call, probe).await, Ok(is_silent));
            assert_eq!(silence.since(), None);
        }
    }
}
