//! The commands for a running daemon.

mod whereabouts;
mod words;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use serde_json::json;
pub use whereabouts::Whereabouts;

use super::console::{say, say_json};
use super::run::exit_for;
use super::{Error, Exit, Global};
use crate::api::control::{self, Reply};
use crate::daemon::SyncRequest;
use crate::documents::yaml::Span;
use crate::model::names::{Domain, NodeName};
use crate::plan::NoteKind;
use crate::policy::target::{HistoryFilter, OutcomeStatus, SyncState, TargetView};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show how the targets stand
    #[command(after_help = "Example:\n  noust-agent status production")]
    Status {
        #[command(flatten)]
        scope: Scope,
        /// List all that the target owns, and how it came by each
        #[arg(long)]
        owned: bool,
        /// Show the plain values before and after, of the plan that waits for approval
        #[arg(long, conflicts_with = "owned")]
        values: bool,
    },
    /// Fetch and read the server now, and try again what has failed
    #[command(
        group = clap::ArgGroup::new("uses_commit").args(["wait", "skip_soak"]).multiple(true),
        after_help = "Example:\n  noust-agent sync production --wait --commit \"$GIT_COMMIT\""
    )]
    Sync {
        #[command(flatten)]
        scope: Scope,
        /// Wait until the commit is live, or cannot be
        #[arg(long)]
        wait: bool,
        /// The commit to wait for, or whose soak to skip; the newest by default
        #[arg(long, requires = "uses_commit", value_parser = commit_prefix)]
        commit: Option<String>,
        /// How long to wait
        #[arg(long, value_name = "T", default_value = "30m", requires = "wait")]
        timeout: Span,
        /// Follow this head although it rewrote history
        #[arg(long, value_name = "COMMIT", value_parser = commit_prefix)]
        accept: Option<String>,
        /// End each quarantine, write the version that failed once more, and let a stopped rollout go on
        #[arg(long)]
        retry: bool,
        /// Try a refused token once more. Five refusals lock the host out for 15 minutes
        #[arg(long)]
        retry_token: bool,
        /// In an emergency, let this one commit past `after`. It needs --reason, and is recorded
        #[arg(long)]
        skip_soak: bool,
    },
    /// Show passes, drift and commands, newest first
    #[command(after_help = "Example:\n  noust-agent history production --app shop.example.com --since 2h")]
    History {
        #[command(flatten)]
        scope: Scope,
        /// How many entries
        #[arg(long, short = 'n', default_value = "20")]
        limit: u32,
        /// Only what touched this application: its domain, or node:domain
        #[arg(long, value_name = "DOMAIN", value_parser = application)]
        app: Option<String>,
        /// Only from then on: 2h for two hours ago, a date, or a time such as 2027-01-31T14:00:00Z
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        since: Option<DateTime<Utc>>,
        /// Only before then. A date stands for its beginning, in UTC
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        until: Option<DateTime<Utc>>,
    },
    /// Approve the plan that waits, and apply it as soon as nothing else holds it
    ///
    /// The repository and the server are read again first, and nothing is approved if the plan has changed. While a
    /// window, a suspension or another gate holds the plan, the approval is kept. It ends when it is used, when the
    /// plan changes, and with `reject`.
    #[command(allow_missing_positional = true, after_help = "Example:\n  noust-agent approve production DIGEST")]
    Approve {
        #[command(flatten)]
        scope: Scope,
        /// As `status` shows it, or its first 12 characters
        digest: String,
    },
    /// Turn down the plan that waits, withdraw an approval that has not been used yet, or stop a rollout in progress
    #[command(after_help = "Example:\n  noust-agent reject production --reason \"fixed by hand\"")]
    Reject {
        #[command(flatten)]
        scope: Scope,
        /// Only if this is still the plan: as `status` shows it, or its first 12 characters
        #[arg(long)]
        digest: Option<String>,
    },
    /// Restart one application, and verify it
    #[command(
        allow_missing_positional = true,
        after_help = "Example:\n  noust-agent restart production shop.example.com --reason \"hangs\""
    )]
    Restart(OneApplication),
    /// Build and deploy one application's present code again, and verify it
    #[command(
        allow_missing_positional = true,
        after_help = "Example:\n  noust-agent redeploy production shop.example.com"
    )]
    Redeploy(OneApplication),
    /// Stop applying to a target or to one application. Drift is still reported
    #[command(
        after_help = "Example:\n  noust-agent suspend production --app shop.example.com --for 2h --reason \"hotfix by hand\""
    )]
    Suspend {
        #[command(flatten)]
        scope: Scope,
        /// Only this application: its domain, or node:domain
        #[arg(long, value_name = "DOMAIN", value_parser = application)]
        app: Option<String>,
        /// Resume by itself after this long
        #[arg(long = "for", value_name = "T", value_parser = span_with_unit)]
        span: Option<Span>,
    },
    /// End a suspension
    #[command(after_help = "Example:\n  noust-agent resume production --app shop.example.com")]
    Resume {
        #[command(flatten)]
        scope: Scope,
        /// The application that was suspended
        #[arg(long, value_name = "DOMAIN", value_parser = application)]
        app: Option<String>,
    },
    /// Hold a target at an earlier commit. What later commits added goes as the target's `prune` says
    #[command(
        allow_missing_positional = true,
        after_help = "Example:\n  noust-agent pin production 1a2b3c4 --reason \"bad limits\""
    )]
    Pin {
        #[command(flatten)]
        scope: Scope,
        /// A commit in the history of the target's reference
        #[arg(value_parser = commit_prefix)]
        commit: String,
    },
    /// Follow the reference again
    #[command(after_help = "Example:\n  noust-agent unpin production")]
    Unpin(Scope),
    /// Leave something on the server for good when git no longer names it
    #[command(
        allow_missing_positional = true,
        after_help = "Example:\n  noust-agent release production shop.example.com --field env.LEGACY_URL"
    )]
    Release {
        #[command(flatten)]
        scope: Scope,
        /// As `status` writes it: a domain, cron:NAME, placement:DOMAIN or server:NODE
        resource: String,
        /// Only this field or section, such as env.LEGACY_URL or backups
        #[arg(long)]
        field: Option<String>,
    },
    /// Delete an application that git no longer names, after a verified backup. Its databases stay
    #[command(
        allow_missing_positional = true,
        after_help = "Example:\n  noust-agent destroy production old.example.com"
    )]
    Destroy(OneApplication),
}

#[derive(clap::Args)]
pub struct OneApplication {
    #[command(flatten)]
    scope: Scope,
    /// Its domain, or node:domain
    #[arg(value_parser = application)]
    domain: String,
}

#[derive(clap::Args)]
pub struct Scope {
    /// The target. It may be left out if there is only one. `status`, `history` and `sync` then take all
    target: Option<String>,
    #[command(flatten)]
    daemon: Whereabouts,
}

pub fn run(command: Command, global: &Global) -> Result<Exit, Error> {
    let (scope, command) = match command {
        Command::Status { scope, owned: true, .. } => (scope, control::Command::Owned),
        Command::Status { scope, values: true, .. } => (scope, control::Command::Values),
        Command::Status { scope, .. } => (scope, control::Command::Status),
        Command::History { since: Some(since), until: Some(until), .. } if since >= until => {
            return Err(Error::new("usage", "--since must be earlier than --until"));
        }
        Command::History { scope, limit, app, since, until } => (
            scope,
            control::Command::History { limit, before: None, filter: HistoryFilter { application: app, since, until } },
        ),
        Command::Sync { scope, wait, commit, timeout, accept, retry, retry_token, skip_soak } => (
            scope,
            control::Command::Sync(SyncRequest {
                wait: wait.then_some(timeout.0),
                commit,
                accept,
                retry,
                retry_token,
                skip_soak,
            }),
        ),
        Command::Approve { scope, digest } => {
            (scope, control::Command::Approve { digest: digest.trim().to_lowercase() })
        }
        Command::Reject { scope, digest: None } => (scope, control::Command::Reject),
        Command::Reject { scope, digest: Some(digest) } => {
            (scope, control::Command::RejectPlan { digest: digest.trim().to_lowercase() })
        }
        Command::Restart(one) => (one.scope, control::Command::Restart { application: one.domain }),
        Command::Redeploy(one) => (one.scope, control::Command::Redeploy { application: one.domain }),
        Command::Suspend { scope, app, span } => {
            (scope, control::Command::Suspend { application: app, span: span.map(|span| span.0) })
        }
        Command::Resume { scope, app } => (scope, control::Command::Resume { application: app }),
        Command::Pin { scope, commit } => (scope, control::Command::Pin { commit }),
        Command::Unpin(scope) => (scope, control::Command::Unpin),
        Command::Release { scope, resource, field } => {
            (scope, control::Command::Release { resource, field: field.map(Into::into) })
        }
        Command::Destroy(one) => (one.scope, control::Command::Destroy { application: one.domain }),
    };
    let (request, reply) = scope.daemon.send(scope.target, command, global)?;
    let exit = exit_of(&request.command, &reply);
    match &request.command {
        command if !global.json => say(words::text(command, &reply)),
        control::Command::History { .. } => say_json(&json!({ "ok": true, "history": reply.history })),
        control::Command::Values => say_json(&json!({ "ok": true, "targets": reply.targets, "values": reply.values })),
        control::Command::Approve { .. } | control::Command::Restart { .. } | control::Command::Redeploy { .. } => {
            say_json(
                &json!({ "ok": exit == Exit::Done, "outcomes": reply.outcomes, "targets": reply.targets, "groups": reply.groups }),
            )
        }
        control::Command::Status => {
            say_json(&json!({ "ok": true, "targets": reply.targets, "groups": reply.groups, "cluster": reply.cluster }))
        }
        control::Command::Owned => say_json(&json!({ "ok": true, "targets": reply.targets, "owned": reply.owned })),
        control::Command::Destroy { .. } => {
            say_json(&json!({ "ok": true, "targets": reply.targets, "backup": reply.backup }))
        }
        _ => say_json(&json!({ "ok": exit == Exit::Done, "targets": reply.targets, "groups": reply.groups })),
    }?;
    Ok(exit)
}

fn exit_of(command: &control::Command, reply: &Reply) -> Exit {
    let states = reply.targets.iter().map(|target| target.state).chain(reply.groups.iter().map(|group| group.state));
    let worst = states.map(exit_for).max().unwrap_or(Exit::Done);
    match command {
        control::Command::Approve { .. } if !reply.groups.is_empty() => Exit::Done,
        control::Command::Sync(sync) if sync.wait.is_some() && !reply.live && !reply.unverified => {
            worst.max(Exit::Waiting)
        }
        control::Command::Approve { .. }
            if reply.outcomes.iter().any(|outcome| outcome.status == OutcomeStatus::Failed) =>
        {
            Exit::Failed
        }
        control::Command::Restart { .. } | control::Command::Redeploy { .. } => {
            match reply.outcomes.iter().map(|outcome| outcome.status).find(|status| !status.is_done()) {
                Some(OutcomeStatus::Failed) => Exit::Failed,
                Some(_) => Exit::Waiting,
                None => Exit::Done,
            }
        }
        control::Command::Approve { .. } if !reply.targets.iter().all(has_applied_its_plan) => worst,
        _ => Exit::Done,
    }
}

/// Whatever its state says of a verification, of drift that `heal: false` leaves, or of a later commit that soaks.
fn has_applied_its_plan(target: &TargetView) -> bool {
    let is_held = target.waiting.len() > usize::from(target.soaking.is_some());
    let is_blocked = target.plan.as_ref().is_some_and(|plan| plan.count(NoteKind::Blocked) > 0);
    match target.state {
        SyncState::Drifted => true,
        SyncState::Applying | SyncState::Waiting => {
            !is_held && !is_blocked && (!target.verifying.is_empty() || target.soaking.is_some())
        }
        _ => false,
    }
}

/// Nobody means two seconds by `--for 2`.
fn span_with_unit(text: &str) -> Result<Span, String> {
    if text.contains(char::is_alphabetic) { text.parse() } else { Err("give it a unit, as in 30m or 2h".into()) }
}

fn moment(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let ago = || Utc::now().checked_sub_signed(TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?);
    let day = || Some(text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?.and_utc());
    text.parse()
        .ok()
        .or_else(day)
        .or_else(ago)
        .ok_or("give how long ago, such as 2h, a date, or a time such as 2027-01-31T14:00:00Z")
}

fn commit_prefix(text: &str) -> Result<String, &'static str> {
    let is_prefix = (7..=40).contains(&text.len()) && text.chars().all(|c| c.is_ascii_hexdigit());
    if is_prefix {
        Ok(text.to_lowercase())
    } else {
        Err("name a commit by 7 to 40 of its hexadecimal digits, as `noust-agent history` shows them")
    }
}

pub fn application(text: &str) -> Result<String, String> {
    match text.split_once(':') {
        Some((node, domain)) => Ok(format!("{}:{}", node.parse::<NodeName>()?, domain.parse::<Domain>()?)),
        None => Ok(text.parse::<Domain>()?.to_string()),
    }
}
