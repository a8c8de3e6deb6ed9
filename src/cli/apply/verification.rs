//! `--verify`: watches what the apply started, and shows how each application is doing.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::adapters::noust::Api;
use crate::cli::console::{BAD, BUSY, CAUTION, GOOD, paint, tell};
use crate::cli::{Exit, render};
use crate::model::names::ResourceId;
use crate::plan::{PendingActivation, Plan};
use crate::reconcile::{Blindness, Case, Verifier};

#[derive(Serialize)]
pub struct Verification {
    application: String,
    result: Finding,
    /// What was seen, or why nothing could be.
    message: String,
    log: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Finding {
    Verified,
    Failed,
    CannotVerify,
}

pub async fn verify(
    api: &Api,
    plan: &Plan,
    started: &BTreeSet<ResourceId>,
    span: Duration,
    stop: &CancellationToken,
) -> Vec<Verification> {
    let verifier = Verifier { api: api.clone(), span, queries: None, turn: Default::default() };
    let awaiting = plan.changes.iter().filter(|change| change.resource.is_application());
    let awaiting = awaiting.filter(|change| PendingActivation::after(None, change).is_some());
    let awaiting = BTreeSet::from_iter(awaiting.map(|change| change.resource.clone()));
    if awaiting.is_empty() && started.is_empty() {
        tell("No application was started, so there is none to verify.");
    }
    let unstarted = awaiting.difference(started).map(|application| Verification {
        application: application.to_string(),
        result: Finding::CannotVerify,
        message: "it does not run with its change, which takes --restart, or --deploy for code".into(),
        log: Vec::new(),
    });
    let watched = join_all(started.iter().map(|application| verify_one(&verifier, application, stop))).await;
    watched.into_iter().chain(unstarted).collect()
}

async fn verify_one(verifier: &Verifier, application: &ResourceId, stop: &CancellationToken) -> Verification {
    let case = Case { application: application.clone(), before: None, failed_deployment: None, is_failing: false };
    let (well, mut shown) =
        (format!("answers, and must for {}", humantime::format_duration(verifier.span)), String::new());
    let show = |complaint: Option<&str>| {
        let news = complaint.unwrap_or(&well);
        if news != shown {
            news.clone_into(&mut shown);
            tell(format_args!("{} {application} {news}", paint(BUSY, format_args!("{:10}", "verifying"))));
        }
    };
    let (result, message, log) = match stop.run_until_cancelled(verifier.verify(&case, show)).await {
        Some(Ok(Ok(()))) => (Finding::Verified, String::new(), Vec::new()),
        Some(Ok(Err(evidence))) => (Finding::Failed, format!("it {}", evidence.seen), evidence.log),
        Some(Err(Blindness(why))) => (Finding::CannotVerify, why, Vec::new()),
        None => (Finding::CannotVerify, "the run was interrupted".into(), Vec::new()),
    };
    Verification { application: application.to_string(), result, message, log }
}

impl Verification {
    pub fn exit(&self) -> Exit {
        if self.result == Finding::Verified { Exit::Done } else { Exit::Failed }
    }

    pub fn text(&self) -> String {
        let Self { application, message, log, .. } = self;
        match self.result {
            Finding::Verified => render::labelled(GOOD, "verified", application),
            Finding::Failed => {
                render::labelled(BAD, "broken", &render::with_log(&format!("{application}: {message}"), log))
            }
            Finding::CannotVerify => {
                render::labelled(CAUTION, "unknown", &format!("cannot verify {application}: {message}"))
            }
        }
    }
}
