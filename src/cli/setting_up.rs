//! The commands for installing and starting out.

use super::{Error, Exit, Global};

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: &Command, _: &Global) -> Result<Exit, Error> {
    match *command {}
}
