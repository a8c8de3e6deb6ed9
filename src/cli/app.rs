//! One application's declaration by hand, without a manifest.

mod apply;
mod diff;
mod export;

use super::{Error, Exit, Global};
use crate::model::names::{Domain, NodeName};

/// Write one application down as a declaration, or apply one
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  noust-agent app export shop.example.com -o shop.yaml --context prod")]
pub enum Command {
    Export(export::Args),
    Apply(apply::Args),
}

#[derive(clap::Args)]
struct Named {
    /// The application
    domain: Domain,
    /// The server of the fleet that it lives on, reached through this central
    #[arg(long, value_name = "NAME")]
    node: Option<NodeName>,
}

pub async fn run(command: &Command, global: &Global) -> Result<Exit, Error> {
    match command {
        Command::Export(args) => export::run(args, global).await,
        Command::Apply(args) => apply::run(args, global).await,
    }
}
