//! The real daemon, with a scratch repository and simulated servers.

mod likeness;
mod rehearsal;
mod repository;
mod stage;
mod tour;

use std::path::PathBuf;
use std::sync::mpsc;

use clap::Parser;
use rehearsal::Rehearsal;
use signal_hook::consts::SIGTERM;
use stage::Stage;
use tour::Tour;

use super::manifest_file::{Composing, ManifestFile};
use super::{Cli, Error, Exit, Global, dispatch};
use crate::adapters::tasks;

/// Try the agent with simulated servers: a tour, or a rehearsal of your own manifest
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  noust-agent demo\n  noust-agent demo noust-manifest.yaml\n  \
    noust-agent demo today.yaml tomorrow.yaml\n\nNo server is called, no secret is read, and your files are not changed.")]
pub struct Args {
    /// Manifests to commit one after the other. One alone gets a change, its revert and a bad commit
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    composing: Composing,
}

/// What is shown while the daemon runs.
trait Script: Send + 'static {
    /// The `servers` and `targets` of the daemon's configuration.
    fn cast(&self, stage: &Stage) -> Result<serde_json::Value, Error>;
    fn play(&mut self, stage: &Stage) -> Result<Exit, Error>;
}

pub fn run(Args { files, composing }: Args, global: &Global) -> Result<Exit, Error> {
    if global.json {
        return Err(Error::new("usage", "the demo is for reading, and has no JSON: leave out --json"));
    }
    match files.is_empty() {
        true => perform(Tour::new()),
        false => perform(Rehearsal::of(files.into_iter().map(|path| ManifestFile::new(path, composing.clone())))?),
    }
}

/// The daemon runs in this process, so that it cannot outlive the demo, and a signal ends both.
fn perform(mut script: impl Script) -> Result<Exit, Error> {
    let folder = tempfile::Builder::new().prefix("noust-agent-demo").tempdir().map_err(stage::cannot_set_up)?;
    let stage = Stage::set_up(folder.path())?;
    let config = stage.configure(script.cast(&stage)?)?;
    let daemon = ["noust-agent", "run", "--log-level", "error", "--config"].map(PathBuf::from);
    let daemon = Cli::try_parse_from(daemon.into_iter().chain([config]))?;

    let (end, ended) = mpsc::channel();
    tasks::thread("demo", move || {
        let outcome = stage.await_daemon().and_then(|()| script.play(&stage));
        // The servers go with the script, and must outlast the daemon.
        end.send((outcome, script)).ok();
        signal_hook::low_level::raise(SIGTERM).ok();
    })
    .map_err(stage::cannot_set_up)?;
    dispatch(daemon)?;
    ended.try_recv().map_or_else(|_| Err(Error::new("demo", "the demo was interrupted")), |(outcome, _)| outcome)
}
