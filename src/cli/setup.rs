//! The commands for installing and starting out.

mod completions;
mod doctor;
mod init;
mod man_pages;

use std::path::Path;

use super::{Error, Exit, Global, block_on};
use crate::adapters::store::StateDir;
use crate::config::Config;
use crate::daemon::ConfigSource;
use crate::policy::target::SYSTEM_STATE_DIR;

/// Where the unit that we ship finds its configuration.
const SYSTEM_CONFIG: &str = "/etc/noust-agent/config.yaml";

#[derive(clap::Subcommand)]
pub enum Command {
    Init(init::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    ManPages(man_pages::Args),
}

pub fn run(command: &Command, global: &Global) -> Result<Exit, Error> {
    match command {
        Command::Init(args) => block_on(init::run(args, global)),
        Command::Doctor(args) => block_on(doctor::run(args, global)),
        Command::Completions(args) => completions::run(args, global),
        Command::ManPages(args) => man_pages::run(args),
    }
}

/// The service's folder is known to systemd, and not to a command that a person runs beside it.
pub fn state_dir_of(path: &Path, config: &Config) -> Result<StateDir, Error> {
    match config.state_dir {
        None if path == Path::new(SYSTEM_CONFIG) => Ok(StateDir(SYSTEM_STATE_DIR.into())),
        _ => Ok(ConfigSource::File(path.into()).state_dir(config)?),
    }
}
