//! When a repository is fetched: by its schedule, when asked, and more slowly after failures and in a storm of webhooks.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::daemon::ticker::{Ticker, sleep_until};
use crate::policy::gates::backoff;
use crate::policy::target::Trigger;
use crate::reconcile::Fetches;

/// The rest after a webhook's fetch. It grows while more keep coming, so a storm costs a few fetches.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(4);

/// `fetch` says whether it succeeded.
pub async fn keep<F: Future<Output = bool>>(
    fetches: &Fetches,
    mut ticker: Ticker,
    first_retry: Duration,
    fetch: impl Fn(BTreeSet<Trigger>) -> F,
) {
    let (mut failures, mut retry_at, mut rest) = (0, None, SHORTEST_REST);
    loop {
        let round = tokio::select! {
            biased;
            round = fetches.next() => round,
            () = sleep_until(retry_at) => { fetches.ask(Trigger::Timer); continue }
            // After a failure the backoff sets the pace, however short the schedule.
            () = ticker.tick(), if retry_at.is_none() => { fetches.ask(Trigger::Poll); continue }
        };
        failures = if fetch(round.request.clone()).await { 0 } else { failures + 1 };
        let wait = backoff(first_retry, failures).mul_f64(1.0 + fastrand::f64() / 4.0);
        retry_at = (failures > 0).then(|| Instant::now() + wait);

        let was_webhook = round.request.contains(&Trigger::Webhook);
        fetches.finish(round);
        if was_webhook {
            sleep(rest).await;
            rest = if fetches.is_asked() { LONGEST_REST.min(rest * 4) } else { SHORTEST_REST };
        }
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;
    use crate::config::Schedule;
    use crate::daemon::ticker::Scheduler;

    const MINUTE: Duration = Duration::from_secs(60);

    /// The seconds at which it fetches, with a poll each minute, until `meanwhile` ends.
    async fn times(succeeds: impl Fn(usize) -> bool, meanwhile: impl AsyncFnOnce(&Fetches)) -> Vec<f64> {
        let ticker = Scheduler::start().await.unwrap().ticker(Schedule::Every(MINUTE)).await;
        let (fetches, start, times) = (Fetches::default(), Instant::now(), Mutex::new(Vec::new()));
        let fetch = |_| {
            times.lock().push(start.elapsed().as_secs_f64());
            std::future::ready(succeeds(times.lock().len()))
        };
        tokio::select! {
            () = keep(&fetches, ticker, MINUTE, fetch) => {}
            () = meanwhile(&fetches) => {}
        }
        times.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn it_polls_by_its_schedule_and_at_once_when_asked() {
        let ask_once = async |fetches: &Fetches| {
            sleep(MINUTE * 3 / 2).await;
            fetches.fetch_now(Trigger::Command).await;
            sleep(MINUTE * 2).await;
        };
        assert_eq!(times(|_| true, ask_once).await, [60.0, 90.0, 120.0, 180.0]);
    }

    #[tokio::test(start_paused = true)]
    async fn failures_double_the_wait_and_a_success_brings_the_schedule_back() {
        let times = times(|count| count > 3, async |_| sleep(MINUTE * 20).await).await;
        let minutes: Vec<_> = times.windows(2).map(|pair| (pair[1] - pair[0]) / 60.0).collect();
        for (waited, least) in minutes.iter().zip([1.0, 2.0, 4.0]) {
            assert!((least..=least * 1.26).contains(waited), "{minutes:?}");
        }
        assert_eq!(minutes.last().map(|waited| waited.round()), Some(1.0));
    }

    #[tokio::test(start_paused = true)]
    async fn a_storm_of_webhooks_costs_a_few_fetches_and_the_last_is_not_lost() {
        let storm = async |fetches: &Fetches| {
            for _ in 0..1000 {
                fetches.ask(Trigger::Webhook);
                sleep(Duration::from_millis(10)).await;
            }
            sleep(MINUTE / 2).await;
        };
        assert_eq!(times(|_| true, storm).await, [0.0, 0.1, 0.5, 2.1, 6.1, 10.1]);
    }
}
