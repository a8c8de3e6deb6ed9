use serde_json::json;

use super::console::{CAUTION, paint, say, say_json, tell};
use super::manifest_file::{ManifestFile, invalid};
use super::{Error, Exit, Global};
use crate::documents::yaml;

/// Print a composed manifest as one file. Secrets stay references
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent render noust-manifest.yaml --environment staging")]
pub struct Args {
    #[command(flatten)]
    file: ManifestFile,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let (document, warnings) = args.file.open()?.composer().render().map_err(invalid)?;
    if global.json {
        say_json(&json!({ "ok": true, "manifest": document, "warnings": warnings }))?;
    } else {
        warnings.iter().for_each(|warning| tell(format_args!("{} {warning}", paint(CAUTION, "warning:"))));
        say(yaml::emit(&document).trim_end())?;
    }
    Ok(Exit::Done)
}
