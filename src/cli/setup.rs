//! The commands for installing and starting out.

mod completions;
mod doctor;
mod init;
mod man_pages;

use super::{Error, Exit, Global, block_on};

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
