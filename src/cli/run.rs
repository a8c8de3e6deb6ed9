use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, setrlimit, umask};
use serde_json::{Value, json};

use super::console::{say, say_json};
use super::{Error, Exit, Global, logging, render};
use crate::adapters::tasks::{self, blocking};
use crate::api::control::Socket;
use crate::api::http::Listeners;
use crate::daemon::{self, ConfigSource, Daemon, Supervisor};
use crate::documents::manifest::Source;
use crate::model::names::ConfigName;
use crate::policy::gates::ApplyMode;
use crate::policy::target::{Cause, Obstacle, SyncState, TargetView};

/// Run the daemon
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "Examples:\n  noust-agent run --config /etc/noust-agent/config.yaml\n  \
        noust-agent run --repo https://git.example.com/acme/infra.git --branch main --remote https://noust.example.com --token @token"
)]
pub struct Args {
    /// The configuration
    #[arg(long, value_name = "FILE", group = "source", conflicts_with = "Unnamed")]
    config: Option<PathBuf>,
    /// In place of a configuration: the repository of one target, named default
    #[arg(long, value_name = "URL", group = "source")]
    repo: Option<String>,
    /// Fetch, plan and apply once, print how the targets stand, and exit
    #[arg(long)]
    once: bool,
    /// With --once: try again what has failed before, a refused token and a quarantined version included
    #[arg(long, requires = "once")]
    retry: bool,
    #[command(flatten)]
    unnamed: Unnamed,
    #[command(flatten)]
    logging: logging::Flags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With --repo")]
struct Unnamed {
    /// The branch to follow; needed to apply
    #[arg(long, value_name = "B")]
    branch: Option<String>,
    /// The manifest in the repository [default: noust-manifest.yaml]
    #[arg(long, value_name = "P")]
    path: Option<String>,
    /// Which of the manifest's `environments` counts
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// Only report, wait for a person, or apply [default: never]
    #[arg(long, value_name = "never|approve|auto")]
    apply: Option<ApplyMode>,
    /// For metrics, health and status [default: 127.0.0.1:9620]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// For the store, the git cache and the control socket
    #[arg(long, value_name = "DIR")]
    state_dir: Option<String>,
    /// Environment variables that the manifest may read
    #[arg(long, value_name = "GLOB")]
    allow_env: Vec<String>,
    /// A folder whose files the manifest may read
    #[arg(long, value_name = "DIR")]
    allow_file: Vec<String>,
    /// Secrets in AWS Secrets Manager that the manifest may read
    #[arg(long, value_name = "PREFIX")]
    allow_aws_secret: Vec<String>,
    /// Parameters in AWS Parameter Store that the manifest may read
    #[arg(long, value_name = "PREFIX")]
    allow_aws_parameter: Vec<String>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let source = match (&args.config, &args.repo) {
        (Some(_), _) if global.server.any_is_given() => {
            return Err(Error::new("usage", "with --config, servers and tokens are named in the file"));
        }
        (Some(path), _) => ConfigSource::File(path.clone()),
        (None, repository) => ConfigSource::Flags(args.unnamed.document(repository.as_deref(), global)?),
    };
    args.logging.install();
    // The git cache holds plain values, and a core dump would hold the token.
    umask(Mode::RWXG | Mode::RWXO);
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).map_err(host)?;

    let (source, is_once) = (Arc::new(source), args.once);
    let daemon = blocking({
        let source = source.clone();
        move || Daemon::new(&source, is_once)
    })
    .await?;
    daemon::stop_on_signal(daemon.stop.clone()).map_err(host)?;
    if args.once {
        return once(daemon, source, args.retry, global).await;
    }
    let listeners = Listeners::bind(&daemon).map_err(host)?;
    let socket = Socket::bind(&daemon)
        .map_err(|error| host(format!("cannot open the control socket in {}: {error}", daemon.state_dir)))?;
    let supervisor = Supervisor::start(daemon.clone(), source).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), state_dir = %daemon.state_dir, "started");
    listeners.serve().map_err(host)?;
    tasks::spawn("control socket", socket.serve(daemon));
    supervisor.run().await?;
    tracing::info!("stopped");
    Ok(Exit::Done)
}

async fn once(daemon: Arc<Daemon>, source: Arc<ConfigSource>, retry: bool, global: &Global) -> Result<Exit, Error> {
    let (targets, groups) = Supervisor::start(daemon, source).await?.once(retry).await?;
    let of_groups = groups.iter().map(|group| exit_for(group.state));
    let exit = targets.iter().map(exit_after_once).chain(of_groups).max().unwrap_or(Exit::Done);
    if global.json {
        say_json(&json!({ "ok": exit == Exit::Done, "targets": targets, "groups": groups }))
    } else {
        say(render::status(&targets, &groups))
    }?;
    Ok(exit)
}

/// A commit that is not live is no success, whatever else is as it should be.
fn exit_after_once(target: &TargetView) -> Exit {
    let only_unverified =
        |obstacle: &Obstacle| obstacle.cause == Cause::Unverified && target.identity.apply == ApplyMode::Never;
    let least = if target.not_live.as_ref().is_none_or(only_unverified) { Exit::Done } else { Exit::Waiting };
    exit_for(target.state).max(least)
}

pub fn exit_for(state: SyncState) -> Exit {
    match state {
        SyncState::InSync | SyncState::Unverified => Exit::Done,
        SyncState::Unknown | SyncState::Failed => Exit::Failed,
        SyncState::Applying | SyncState::Waiting | SyncState::Pending | SyncState::Drifted | SyncState::Blocked => {
            Exit::Waiting
        }
    }
}

impl Unnamed {
    /// The flags as a configuration, so that they are checked as one.
    fn document(&self, repository: Option<&str>, global: &Global) -> Result<Value, Error> {
        let (server, name) = (global.server.resolve()?, &*ConfigName::unnamed().to_string());
        let token = match server.token {
            Source::Env(name) => json!({ "from_env": name }),
            Source::File(path) => json!({ "from_file": path }),
            other => return Err(Error::new("usage", format!("{other} takes a configuration file"))),
        };
        let target = json!({
            "repository": name, "server": name, "branch": self.branch, "path": self.path, "environment": self.environment, "apply": self.apply,
            "secrets": {
                "env": self.allow_env, "files": self.allow_file,
                "aws_secrets": self.allow_aws_secret, "aws_parameters": self.allow_aws_parameter,
            },
        });
        Ok(json!({
            "version": 1, "listen": self.listen, "state_dir": self.state_dir,
            "repositories": { name: { "url": repository } },
            "servers": { name: { "url": server.url.to_string(), "token": token, "ca_file": server.ca_file.map(|path| path.display().to_string()) } },
            "targets": { name: target },
        }))
    }
}

fn host(error: impl ToString) -> Error {
    Error::new("host", error)
}
