use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::console::{CAUTION, GOOD, counted, paint, say, say_json, tell};
use super::manifest_file::{ManifestFile, Opened, invalid};
use super::{Error, Exit, Global};
use crate::documents::compose::Composed;
use crate::documents::manifest::Input;
use crate::model::diagnostic::{Diagnostic, Faults};

/// Check a manifest, with no server and no secret
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent validate noust-manifest.yaml")]
pub struct Args {
    #[command(flatten)]
    file: ManifestFile,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let (Composed { manifest, warnings, .. }, environments) = compose_each(args.file.open()?)?;
    let applications = manifest.applications.iter();
    let references = applications.clone().flat_map(|application| {
        let variables = application.env.iter().map(|(name, input)| (&**name, input));
        let inputs = variables.chain(application.files.iter().map(|file| (&*file.name, &file.content)));
        let referring = inputs.filter(|(_, input)| matches!(input.value, Input::Reference(_)));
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
            "environments": environments,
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
    let each = if environments.is_empty() { String::new() } else { format!(" in {}", environments.join(", ")) };
    say(format_args!("{} is {}{each}: {holds}.", args.file.name(), paint(GOOD, "valid")))?;
    Ok(Exit::Done)
}

/// Unless one is chosen, every environment has to be valid. Gives the last manifest, with the warnings of all.
fn compose_each(mut opened: Opened) -> Result<(Composed, Vec<String>), Error> {
    // Only the place that applies it knows these.
    opened.choices.branch.get_or_insert_with(|| "main".into());
    // Most have none, and asking first would parse them twice.
    if opened.choices.environment.is_none()
        && let Ok(composed) = opened.compose()
        && !composed.has_environments
    {
        return Ok((composed, Vec::new()));
    }
    opened.sandbox = Default::default();
    let environments =
        opened.choices.environment.clone().map_or_else(|| opened.composer().environments(), |chosen| vec![chosen]);
    let (mut last, mut faults, mut warnings) = (None, Vec::new(), BTreeSet::new());
    for environment in &environments {
        // Each has the whole allowance of work, as it has when it is applied.
        (opened.choices.environment, opened.sandbox) = (Some(environment.clone()), Default::default());
        match opened.composer().compose() {
            Ok(composed) => warnings.extend(last.insert(composed).warnings.drain(..)),
            Err(found) => faults.extend(found.into_iter().map(|fault| (fault, environment))),
        }
    }
    let mut counts = BTreeMap::<&Diagnostic, usize>::new();
    faults.iter().for_each(|(fault, _)| *counts.entry(fault).or_default() += 1);
    let placed = faults.iter().map(|(fault, environment)| match counts[fault] == environments.len() {
        true => fault.clone(),
        false => fault.origin.says(format!("in {environment}: {}", fault.message)),
    });
    Faults::check(placed.collect()).map_err(invalid)?;
    opened.choices.environment.get_or_insert_with(|| "production".into());
    let composed = last
        .map_or_else(|| opened.compose(), |last| Ok(Composed { warnings: warnings.into_iter().collect(), ..last }))?;
    Ok((composed, environments))
}
