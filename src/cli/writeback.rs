//! `capture` and `promote`. The patch alone, or the pull request's address, goes to standard output, to be piped on.

use serde_json::json;

use super::console::{CAUTION, GOOD, say_exactly, say_json, tell};
use super::control::{Whereabouts, application};
use super::{Error, Exit, Global, render};
use crate::api::control;
use crate::daemon::{PullRequest, Writeback, WritebackRequest};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a patch that makes git say what was changed on the server by hand
    #[command(after_help = "Example:\n  noust-agent capture production --app shop.example.com | git apply")]
    Capture {
        /// The target. It may be left out if there is only one
        target: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Print a patch that gives one target the revisions that are verified on another
    #[command(after_help = "Example:\n  noust-agent promote staging production | git apply")]
    Promote {
        /// The target on which they were tested
        from: String,
        /// The target whose files get them
        to: String,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
pub struct Options {
    /// Only this application: its domain, or node:domain
    #[arg(long, value_name = "DOMAIN", value_parser = application)]
    app: Option<String>,
    /// Open a pull request with it, or update the one that is open, and print its address
    #[arg(long)]
    propose: bool,
    #[command(flatten)]
    daemon: Whereabouts,
}

pub fn run(command: Command, global: &Global) -> Result<Exit, Error> {
    let (target, from, Options { app, propose, daemon }, nothing) = match command {
        Command::Capture { target, options } => (target, None, options, "There is no drift to capture."),
        Command::Promote { from, to, options } => {
            (Some(to), Some(from), options, "Its files have these revisions already.")
        }
    };
    let request = control::Command::WriteBack(WritebackRequest { from, application: app, propose });
    let (_, reply) = daemon.send(target, request, global)?;
    let writeback = reply
        .writeback
        .filter(|writeback| writeback.pull_request.is_some() == propose)
        .ok_or_else(|| Error::new("usage", "the agent gave no patch: restart it if it was upgraded"))?;
    let Writeback { base, patch, changed, left_out, pull_request } = writeback;
    let exit = match (left_out.is_empty(), patch.is_empty()) {
        (true, _) => Exit::Done,
        (false, false) => Exit::Waiting,
        (false, true) => Exit::Failed,
    };
    if global.json {
        say_json(
            &json!({ "ok": exit == Exit::Done, "base": base, "patch": patch, "changed": changed, "left_out": left_out, "pull_request": pull_request }),
        )?;
        return Ok(exit);
    }
    match &pull_request {
        None => say_exactly(&patch)?,
        Some(PullRequest::Opened(url) | PullRequest::Updated(url) | PullRequest::Unchanged(url)) => {
            say_exactly(&format!("{url}\n"))?
        }
        Some(PullRequest::Closed(url)) => tell(render::labelled(GOOD, "closed", url)),
        Some(PullRequest::None) => {}
    }
    changed.iter().for_each(|line| tell(render::labelled(GOOD, "changed", line)));
    left_out.iter().for_each(|line| tell(render::labelled(CAUTION, "left out", line)));
    if changed.is_empty() && left_out.is_empty() {
        tell(nothing);
    }
    Ok(exit)
}
