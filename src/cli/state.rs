//! `state export` and `state import`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::console::{counted, say, say_json};
use super::setup::state_dir_of;
use super::{Error, Exit, Global};
use crate::adapters::store::{Extent, IfNotEmpty, Location, StateDir};
use crate::daemon::{ConfigSource, shared_store};
use crate::model::secret::printable;

/// Back the agent's state up, restore it, or move it to another store
#[derive(clap::Subcommand)]
#[command(after_help = "Example, from SQLite to PostgreSQL:\n  \
    noust-agent state export state.export --state-dir /var/lib/noust-agent\n  \
    noust-agent state import state.export --config /etc/noust-agent/config.yaml")]
pub enum Command {
    /// Write all that the store holds to a file. Agents may be running
    #[command(after_help = "Example:\n  noust-agent state export state.export --config noust-agent.yaml")]
    Export {
        /// Only its owner may read it. An earlier export is replaced
        file: PathBuf,
        #[command(flatten)]
        store: Which,
    },
    /// Fill the store from an export: with all of it, or nothing. No agent may be running
    #[command(after_help = "Example:\n  noust-agent state import state.export --config noust-agent.yaml --replace")]
    Import {
        /// What `state export` wrote
        file: PathBuf,
        /// Drop what the store holds
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        store: Which,
    },
}

/// There is no default, since a guess could back up or replace the wrong store.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    /// The store that this configuration names
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The SQLite store in this folder
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

pub fn run(command: &Command, global: &Global) -> Result<Exit, Error> {
    let (Command::Export { file, store } | Command::Import { file, store, .. }) = command;
    let store = store.locate()?;
    let (place, path) = (store.place().to_string(), file.display().to_string());
    let (counts, done, from, to) = match command {
        Command::Export { .. } => (store.export(file, Extent::Everything), "Exported", &place, &path),
        Command::Import { replace, .. } => {
            let if_not_empty = if *replace { IfNotEmpty::Replace } else { IfNotEmpty::Refuse };
            (store.import(file, if_not_empty), "Imported", &path, &place)
        }
    };
    let counts = counts.map_err(|error| Error::new("store", error))?;
    if global.json {
        say_json(
            &json!({ "ok": true, "store": place, "file": path, "targets": counts.targets, "history": counts.entries }),
        )?;
    } else {
        let (targets, events) = (counted(counts.targets, "target"), counted(counts.entries, "event"));
        say(printable(&format!("{done} {targets} and {events} of history from {from} to {to}.")))?;
    }
    Ok(Exit::Done)
}

impl Which {
    fn locate(&self) -> Result<Location, Error> {
        match &self.config {
            Some(path) => configured_in(path),
            None => Ok(Location::Folder(StateDir(self.state_dir.clone().unwrap_or_default()))),
        }
    }
}

fn configured_in(path: &Path) -> Result<Location, Error> {
    let source = ConfigSource::File(path.into());
    let config = source.read()?;
    Ok(match shared_store(&source, &config)? {
        Some(shared) => Location::Shared(shared),
        None => Location::Folder(state_dir_of(path, &config)?),
    })
}
