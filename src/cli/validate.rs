use serde_json::json;

use super::console::{CAUTION, GOOD, counted, paint, say, say_json, tell};
use super::manifest_file::ManifestFile;
use super::{Error, Exit, Global};
use crate::manifest::Input;

/// Check a manifest, with no server and no secret
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent validate noust-manifest.yaml")]
pub struct Args {
    #[command(flatten)]
    file: ManifestFile,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let (manifest, warnings) = args.file.parse(&args.file.read()?)?;
    let applications = manifest.applications.iter();
    let references = applications.clone().flat_map(|application| {
        let referring = application.env.iter().filter(|(_, input)| matches!(input.value, Input::Reference(_)));
        referring.map(|(name, _)| format!("{}:{name}", application.domain))
    });
    let secrets: Vec<_> = references.collect();
    if global.json {
        say_json(&json!({
            "valid": true,
            "projects": manifest.projects.len(),
            "applications": applications.map(|application| &application.domain).collect::<Vec<_>>(),
            "cron": manifest.cron.iter().map(|job| &job.name).collect::<Vec<_>>(),
            "servers": manifest.servers.iter().map(|server| &server.name).collect::<Vec<_>>(),
            "placements": manifest.placements.iter().map(|placement| &placement.domain).collect::<Vec<_>>(),
            "secrets_read_from_here": secrets,
            "warnings": warnings,
        }))?;
        return Ok(Exit::Done);
    }
    warnings.iter().for_each(|warning| tell(format_args!("{} {warning}", paint(CAUTION, "warning:"))));
    let parts = [
        (manifest.projects.len(), "project"),
        (manifest.applications.len(), "application"),
        (manifest.cron.len(), "cron job"),
        (manifest.servers.len(), "server"),
        (manifest.placements.len(), "placement"),
        (secrets.len(), "secret"),
    ];
    let parts: Vec<_> =
        parts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)).collect();
    let holds = if parts.is_empty() { "it describes nothing".into() } else { parts.join(", ") };
    say(format_args!("{} is {}: {holds}.", args.file.name(), paint(GOOD, "valid")))?;
    Ok(Exit::Done)
}
