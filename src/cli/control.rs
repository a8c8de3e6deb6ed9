//! The commands for a running daemon.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use serde_json::json;

use super::console::{BAD, paint, say, say_json, tell};
use super::run::exit_for;
use super::{Error, Exit, Global, render};
use crate::adapters::store::StateDir;
use crate::api::control::{self, Reply, Request};
use crate::daemon::{ConfigSource, SyncRequest};
use crate::documents::yaml::Span;
use crate::model::names::{Domain, NodeName};
use crate::plan::NoteKind;
use crate::policy::cluster::ClusterView;
use crate::policy::target::{OutcomeStatus, SYSTEM_STATE_DIR, SyncState, TargetView};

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
    #[command(after_help = "Example:\n  noust-agent history production --limit 50")]
    History {
        #[command(flatten)]
        scope: Scope,
        /// How many entries
        #[arg(long, short = 'n', default_value = "20")]
        limit: u32,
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
    /// Withdraw an approval that has not been used yet, and stop a rollout in progress
    #[command(after_help = "Example:\n  noust-agent reject production --reason \"fixed by hand\"")]
    Reject(Scope),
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
    Destroy {
        #[command(flatten)]
        scope: Scope,
        /// Its domain, or node:domain
        #[arg(value_parser = application)]
        domain: String,
    },
}

#[derive(clap::Args)]
pub struct Scope {
    /// The target. It may be left out if there is only one, or to see or sync them all
    target: Option<String>,
    #[command(flatten)]
    socket: Socket,
}

/// Where the daemon is.
#[derive(clap::Args)]
pub struct Socket {
    /// The daemon's configuration, to find its state folder
    #[arg(long, value_name = "FILE", conflicts_with = "state_dir")]
    config: Option<PathBuf>,
    /// The daemon's state folder; this user's, or else /var/lib/noust-agent, by default
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

pub fn run(command: Command, global: &Global) -> Result<Exit, Error> {
    let (scope, command) = match command {
        Command::Status { scope, owned } => {
            (scope, if owned { control::Command::Owned } else { control::Command::Status })
        }
        Command::History { scope, limit } => (scope, control::Command::History { limit, before: None }),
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
        Command::Reject(scope) => (scope, control::Command::Reject),
        Command::Suspend { scope, app, span } => {
            (scope, control::Command::Suspend { application: app, span: span.map(|span| span.0) })
        }
        Command::Resume { scope, app } => (scope, control::Command::Resume { application: app }),
        Command::Pin { scope, commit } => (scope, control::Command::Pin { commit }),
        Command::Unpin(scope) => (scope, control::Command::Unpin),
        Command::Release { scope, resource, field } => {
            (scope, control::Command::Release { resource, field: field.map(Into::into) })
        }
        Command::Destroy { scope, domain } => (scope, control::Command::Destroy { application: domain }),
    };
    let (request, reply) = scope.socket.send(scope.target, command, global)?;
    let exit = exit_of(&request.command, &reply);
    match &request.command {
        command if !global.json => say(text(command, &reply)),
        control::Command::History { .. } => say_json(&json!({ "ok": true, "history": reply.history })),
        control::Command::Approve { .. } => say_json(
            &json!({ "ok": exit == Exit::Done, "outcomes": reply.outcomes, "targets": reply.targets, "groups": reply.groups }),
        ),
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

fn text(command: &control::Command, reply: &Reply) -> String {
    use control::Command::*;
    let alone = reply.targets.iter().filter(|target| target.identity.group.is_none() || reply.groups.is_empty());
    let names = alone.map(|target| &*target.identity.name).chain(reply.groups.iter().map(|group| &*group.name));
    let names = names.collect::<Vec<_>>().join(", ");
    let status = render::status(&reply.targets, &reply.groups);
    let subject = |application: &Option<String>| {
        application.as_ref().map_or_else(|| names.clone(), |application| format!("{application} of {names}"))
    };
    let pin = reply.targets.iter().find_map(|target| Some((target, target.pin.as_ref()?.commit.id.short())));
    let still_held = || {
        let suspended = reply.targets.iter().flat_map(|target| &target.suspensions);
        let suspended = suspended.map(|left| format!("\nStill suspended: {}.", subject(&left.application)));
        BTreeSet::from_iter(suspended)
            .into_iter()
            .chain(pin.map(|(_, commit)| format!("\nStill pinned to {commit}: `unpin` ends that.")))
            .collect::<String>()
    };
    match command {
        Status if let Some(cluster) = reply.cluster.as_ref().filter(|cluster| cluster.is_connected()) => {
            format!("{status}\n\n{}", render::agents(cluster))
        }
        Status | WriteBack(_) => status,
        History { .. } => render::history(&reply.history),
        Sync(sync) if sync.wait.is_none() && sync.skip_soak => {
            format!("{status}\n\nThe commit skips its soak on {names}. Every other gate still applies.")
        }
        Sync(sync) if sync.wait.is_none() => format!("Asked for a sync of {names}. `--wait` waits for it."),
        Sync(_) if reply.live => format!("{status}\n\nThe commit is live."),
        Sync(_) if reply.unverified => {
            format!("{status}\n\nNothing is known to differ from the commit. The token may not compare its secrets.")
        }
        Sync(_) => {
            let at_pin =
                pin.filter(|(target, _)| target.live).map(|(_, commit)| format!("the target is at its pin, {commit}"));
            let obstacle = || {
                reply.targets.iter().find_map(|target| Some(target.not_live.as_ref()?.reason.lines().next()?.into()))
            };
            let soak = || {
                let deferring = reply.targets.iter().find(|target| target.soaking.is_some() && target.live)?;
                Some(deferring.waiting.last()?.message.lines().next()?.into())
            };
            let rollout = || reply.groups.iter().find_map(|group| Some(group.reason.as_ref()?.lines().next()?.into()));
            let reason = at_pin
                .or_else(rollout)
                .or_else(soak)
                .or_else(obstacle)
                .unwrap_or_else(|| "it has not been fetched".into());
            format!("{status}\n\nThe commit is not live: {}.", reason.trim_end_matches('.'))
        }
        Reject if reply.was_idle => format!("{names} has no approval to withdraw."),
        Reject if !reply.groups.is_empty() => {
            format!("{status}\n\nRejected: {names} begins no further server, and has no approval.")
        }
        Approve { .. } if !reply.groups.is_empty() => {
            format!(
                "Approved. Each server applies its plan in its turn: `noust-agent sync {names} --wait` waits for all."
            )
        }
        Reject => format!("Withdrew the approval of {names}. What is left of its plan waits for another."),
        Approve { .. } if reply.outcomes.is_empty() && reply.targets.iter().any(|target| target.approved.is_some()) => {
            format!("{status}\n\nThe approval is kept until nothing else holds the plan.")
        }
        Approve { .. } => {
            reply.outcomes.iter().map(|outcome| render::outcome(outcome) + "\n").collect::<String>() + "\n" + &status
        }
        Suspend { application, span } => {
            let end =
                span.map_or("until it is resumed".into(), |span| format!("for {}", humantime::format_duration(span)));
            format!(
                "Suspended {} {end}. Drift is still reported, and nothing is written. What is changed by hand meanwhile may be undone once it is resumed: commit what is to stay.",
                subject(application)
            )
        }
        Resume { application } if reply.was_idle => {
            format!("{} was not suspended.{}", subject(application), still_held())
        }
        Resume { application } => format!("Resumed {}.{}", subject(application), still_held()),
        Unpin if reply.was_idle => format!("{names} was not pinned.{}", still_held()),
        Pin { commit } => format!(
            "Pinned {names} to {commit}. What later commits added goes as its `prune` says: by default it stays."
        ),
        Owned => format!(
            "{status}

{}",
            render::owned(&reply.owned)
        ),
        Release { resource, field } => {
            let field = field.as_ref().map(|field| format!("{field} of ")).unwrap_or_default();
            format!("Released {field}{resource}: it stays on the server when git no longer names it.")
        }
        Destroy { application } => format!(
            "Destroyed {application}, after the backup {}. Its databases and backups stay, and its cron jobs are off.",
            reply.backup.as_deref().unwrap_or_default()
        ),
        Unpin => format!("Unpinned {names}: it follows its reference again.{}", still_held()),
    }
}

impl Socket {
    pub fn send(
        &self,
        target: Option<String>,
        command: control::Command,
        global: &Global,
    ) -> Result<(Request, Reply), Error> {
        let by = ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| env::var(name).ok());
        let request = Request { target, by, reason: global.reason.clone(), command };
        let reply = control::send(&self.state_dir()?, &request)?;
        if let Some(faults) = &reply.refused_configuration {
            tell(format_args!(
                "{} the configuration file was refused, and the former one is in force:\n{faults}",
                paint(BAD, "warning:")
            ));
        }
        if let Some(warning) = reply.cluster.as_ref().and_then(ClusterView::warning) {
            tell(format_args!("{} {warning}", paint(BAD, "warning:")));
        }
        Ok((request, reply))
    }

    fn state_dir(&self) -> Result<StateDir, Error> {
        if let Some(path) = &self.state_dir {
            return Ok(StateDir(path.clone()));
        }
        if let Some(source) = self.config.clone().map(ConfigSource::File) {
            let config = source.read()?;
            if config.state_dir.is_some() {
                return Ok(source.state_dir(&config)?);
            }
        }
        let own = StateDir::of_this_user()
            .ok()
            .filter(|own| own.with_socket(|path| std::os::unix::net::UnixStream::connect(path)).is_ok());
        Ok(own.unwrap_or_else(|| StateDir(SYSTEM_STATE_DIR.into())))
    }
}

/// Nobody means two seconds by `--for 2`.
fn span_with_unit(text: &str) -> Result<Span, String> {
    if text.contains(char::is_alphabetic) { text.parse() } else { Err("give it a unit, as in 30m or 2h".into()) }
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
