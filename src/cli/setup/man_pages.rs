use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;

use crate::cli::{Cli, Error, Exit};

/// Write a man page for each command, for a package
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent man-pages /usr/local/share/man/man1")]
pub struct Args {
    folder: PathBuf,
}

pub fn run(Args { folder }: &Args) -> Result<Exit, Error> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .map_err(|error| Error::new("io", format!("cannot write to {}: {error}", folder.display())))?;
    Ok(Exit::Done)
}
