use std::path::{Path, PathBuf};

use serde_json::json;

use super::Named;
use crate::adapters::noust::Api;
use crate::cli::console::{CAUTION, paint, say, say_json, tell};
use crate::cli::export::replace;
use crate::cli::{Error, Exit, Global};
use crate::documents::declaration::Declaration;
use crate::model::names::Site;
use crate::model::secret::printable;
use crate::plan::{Observation, export};
use crate::reconcile::observe;

/// Write an application down as a declaration
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent app export shop.example.com -o shop.yaml --context prod")]
pub struct Args {
    #[command(flatten)]
    application: Named,
    /// The file to write, readable by its owner alone; standard output by default
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let (site, domain) = (Site(args.application.node.clone()), &args.application.domain);
    let draft = |observation: &Observation| export::declaration(observation, &site, domain);
    let written = observe(&Api::reading(global.server.connect()?), &mut Observation::default(), draft).await?;
    let export::Declared { text, left_out } =
        written.map_err(|reason| Error::new("server", format!("cannot export {domain}: {reason}")))?;

    let faults = Declaration::parse("the export", text.as_bytes())
        .err()
        .map(|faults| format!("it needs editing before it can be applied:\n{faults}"));
    for warning in left_out.iter().map(|part| format!("left out {part}")).chain(faults) {
        tell(format_args!("{} {warning}", paint(CAUTION, "warning:")));
    }
    let output = args.output.as_deref().filter(|path| *path != Path::new("-"));
    if let Some(path) = output {
        replace(path, &text).map_err(|error| Error::new("io", format!("cannot write {}: {error}", path.display())))?;
    }
    match output {
        _ if global.json => {
            say_json(&json!({ "ok": true, "domain": domain, "declaration": text, "left_out": left_out }))?
        }
        Some(path) => tell(format_args!("Wrote {}.", path.display())),
        None => say(printable(text.trim_end()))?,
    }
    Ok(Exit::Done)
}
