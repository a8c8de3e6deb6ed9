use super::console::say_json;
use super::{Error, Exit};
use crate::config::Config;
use crate::documents::compose;
use crate::documents::declaration::Declaration;
use crate::documents::yaml::{self, FromYaml};

/// Print a JSON Schema, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent schema manifest > manifest.schema.json")]
pub struct Args {
    of: Document,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Document {
    Manifest,
    Config,
    Declaration,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    say_json(&match args.of {
        Document::Manifest => yaml::schema("Noust manifest", compose::schema()),
        Document::Config => yaml::schema("noust-agent configuration", Config::schema()),
        Document::Declaration => yaml::schema("Noust declaration", Declaration::schema()),
    })?;
    Ok(Exit::Done)
}
