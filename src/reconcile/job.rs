//! Waiting for the server, always with a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::adapters::noust::{Api, Cause, JobState};
use crate::model::names::{ResourceId, Site};

/// A job that a team's token started answers 404 until its application is recorded.
const VISIBLE_WITHIN: Duration = Duration::from_secs(15);
/// Twice what the server's own health check allows by default.
const ANSWERS_WITHIN: Duration = Duration::from_secs(60);
const LOG_EVERY: Duration = Duration::from_secs(1);

pub enum Progress<'a> {
    Step { percent: u8, step: &'a str },
    Log(&'a [String]),
}

pub enum Ending {
    Succeeded,
    Failed(String),
    LeftRunning,
    /// Its end was not seen, for this reason.
    Unseen(String),
}

/// Short jobs end promptly, and long ones cost a request a second.
async fn pause(since: Instant) {
    sleep((since.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(1))).await;
}

pub async fn follow(
    api: &Api,
    site: &Site,
    id: &str,
    wait: Duration,
    stop: &CancellationToken,
    with_log: bool,
    mut tell: impl FnMut(Progress),
) -> Ending {
    let started = Instant::now();
    let poll = async {
        let (mut told, mut log_read, mut last_seen) = (Vec::new(), started, started);
        loop {
            pause(started).await;
            let job = match api.job(site, id).await {
                Ok(job) => job,
                Err(error) if error.is_transient() => continue,
                Err(error) if error.cause == Cause::NotFound && last_seen.elapsed() < VISIBLE_WITHIN => continue,
                Err(error) if error.cause == Cause::NotFound => {
                    return Ending::Failed(format!(
                        "job {id} is hidden from the token, as a failed creation is from a team's token: see it in Noust"
                    ));
                }
                Err(error) => return Ending::Unseen(format!("cannot be followed ({error})")),
            };
            last_seen = Instant::now();
            tell(Progress::Step { percent: job.percent, step: &job.step });
            if with_log
                && (job.state != JobState::Running || log_read.elapsed() >= LOG_EVERY)
                && let Ok(lines) = api.job_log(site, id).await
            {
                tell(Progress::Log(unseen(&told, &lines)));
                (told, log_read) = (lines, Instant::now());
            }
            match job.state {
                JobState::Running => {}
                JobState::Succeeded => return Ending::Succeeded,
                JobState::Failed(words) => return Ending::Failed(words),
            }
        }
    };
    match stop.run_until_cancelled(timeout(wait, poll)).await {
        Some(Ok(ending)) => ending,
        Some(Err(_)) => Ending::Unseen(format!("has not ended after {}", humantime::format_duration(wait))),
        None => Ending::LeftRunning,
    }
}

/// The lines of `now` that follow what it shares with the end of `before`: both are tails of one log.
fn unseen<'l>(before: &[String], now: &'l [String]) -> &'l [String] {
    let shared = (0..=before.len().min(now.len())).rev().find(|count| before.ends_with(&now[..*count]));
    &now[shared.unwrap_or(0)..]
}

/// A restart returns at once, and has no health check of its own.
pub async fn await_answer(
    api: &Api,
    application: &ResourceId,
    wait: Duration,
    stop: &CancellationToken,
) -> Result<(), String> {
    let started = Instant::now();
    let mut status = String::from("unknown");
    let poll = async {
        loop {
            match api.application_status(application).await {
                Ok(now) if now == "running" => return true,
                Ok(now) => status = now,
                Err(error) if error.is_transient() => {}
                // The plan that follows reports it.
                Err(_) => return true,
            }
            if status == "failed" {
                return false;
            }
            pause(started).await;
        }
    };
    match stop.run_until_cancelled(timeout(wait.min(ANSWERS_WITHIN), poll)).await {
        None | Some(Ok(true)) => Ok(()),
        Some(_) => {
            Err(format!("it was restarted, and its status is {status}: see `noust logs {}`", application.name()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_of_a_growing_log_is_told_once() {
        let lines = |text: &str| text.chars().map(String::from).collect::<Vec<_>>();
        for (before, now, new) in
            [("", "ab", "ab"), ("ab", "abc", "c"), ("abc", "bcde", "de"), ("ab", "ab", ""), ("ab", "xy", "xy")]
        {
            assert_eq!(unseen(&lines(before), &lines(now)), lines(new));
        }
    }
}
