use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::console::{CAUTION, paint, say, say_json, tell};
use super::{Error, Exit, Global};
use crate::adapters::noust::Api;
use crate::documents::manifest::Manifest;
use crate::plan::Observation;
use crate::plan::export::{self, Export};
use crate::reconcile::observe;

/// Write a server down as a manifest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent export -o noust-manifest.yaml --context prod")]
pub struct Args {
    /// The file to write, readable by its owner alone; standard output by default
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let export = read(global).await?;
    warn_of_gaps(&export);
    let text = export.text();
    let output = args.output.as_deref().filter(|path| *path != Path::new("-"));
    if let Some(path) = output {
        replace(path, &text).map_err(|error| Error::new("io", format!("cannot write {}: {error}", path.display())))?;
    }
    match output {
        _ if global.json => say_json(
            &json!({ "ok": true, "manifest": export.document, "secrets": export.secrets, "left_out": export.left_out }),
        )?,
        Some(path) => tell(format_args!("Wrote {}.", path.display())),
        None => say(text.trim_end())?,
    }
    Ok(Exit::Done)
}

/// All of the server that the token may read, or an error.
pub async fn read(global: &Global) -> Result<Export, Error> {
    let export = observe(&Api::reading(global.server.connect()?), &mut Observation::default(), export::draft).await?;
    if !export.unread.is_empty() {
        let parts: Vec<_> = export.unread.iter().map(String::as_str).collect();
        return Err(Error::new(
            "server",
            format!("nothing was written, because a part of the server could not be read:\n{}", parts.join("\n")),
        ));
    }
    Ok(export)
}

pub fn warn_of_gaps(export: &Export) {
    let faults = Manifest::parse("the export", export.text().as_bytes())
        .err()
        .map(|faults| format!("it needs editing before it can be applied:\n{faults}"));
    for warning in export.left_out.iter().map(|part| format!("left out {part}")).chain(faults) {
        tell(format_args!("{} {warning}", paint(CAUTION, "warning:")));
    }
}

/// Whole or not at all.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    // Renaming over a device or a link would destroy it instead of writing to it.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return std::fs::write(path, text);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
