use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};
use serde_json::json;

use super::console::{CAUTION, GOOD, counted, paint, say, say_json, tell};
use super::manifest_file::{ManifestFile, Opened, invalid};
use super::{Error, Exit, Global};
use crate::documents::compose::Composed;
use crate::documents::manifest::{Input, Manifest};
use crate::model::diagnostic::{Diagnostic, Faults};

/// Check a manifest, with no server and no secret
#[derive(clap::Args)]
#[command(after_help = "Example:\n  noust-agent validate noust-manifest.yaml")]
pub struct Args {
    #[command(flatten)]
    file: ManifestFile,
}

/// What a manifest describes, by name.
#[derive(Default, Serialize)]
struct Contents {
    #[serde(serialize_with = "count")]
    projects: Vec<String>,
    applications: Vec<String>,
    cron: Vec<String>,
    servers: Vec<String>,
    placements: Vec<String>,
    secrets_read_from_here: Vec<String>,
}

#[derive(Default)]
struct Checked {
    /// Empty for a manifest that has none.
    environments: Vec<String>,
    /// One for each environment, or else one.
    contents: Vec<Contents>,
    warnings: BTreeSet<Diagnostic>,
}

#[derive(Serialize)]
struct Report {
    valid: bool,
    #[serde(flatten)]
    contents: Contents,
    environments: Vec<String>,
    warnings: BTreeSet<Diagnostic>,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit, Error> {
    let Checked { environments, contents, warnings } = compose_each(args.file.open()?)?;
    if global.json {
        let contents = contents.into_iter().reduce(Contents::union).unwrap_or_default();
        say_json(&json!(Report { valid: true, contents, environments, warnings }))?;
        return Ok(Exit::Done);
    }
    warnings.iter().for_each(|warning| tell(format_args!("{} {warning}", paint(CAUTION, "warning:"))));
    let summaries: Vec<_> = contents.iter().map(Contents::summary).collect();
    let each = if environments.is_empty() { String::new() } else { format!(" in {}", environments.join(", ")) };
    let holds = match summaries.split_first() {
        Some((first, others)) if others.iter().all(|other| other == first) => format!(" {first}."),
        _ => environments.iter().zip(&summaries).map(|(name, summary)| format!("\n  {name}: {summary}")).collect(),
    };
    say(format_args!("{} is {}{each}:{holds}", args.file.name(), paint(GOOD, "valid")))?;
    Ok(Exit::Done)
}

impl Contents {
    fn of(manifest: &Manifest) -> Self {
        let references = manifest.applications.iter().flat_map(|application| {
            let variables = application.env.iter().map(|(name, input)| (&**name, input));
            let inputs = variables.chain(application.files.iter().map(|file| (&*file.name, &file.content)));
            let referring = inputs.filter(|(_, input)| matches!(input.value, Input::Reference(_)));
            referring.map(|(name, _)| format!("{}:{name}", application.domain))
        });
        Self {
            projects: manifest.projects.iter().map(|project| format!("{}/{}", project.team, project.project)).collect(),
            applications: manifest.applications.iter().map(|application| application.domain.to_string()).collect(),
            cron: manifest.cron.iter().map(|job| job.name.to_string()).collect(),
            servers: manifest.servers.iter().map(|server| server.name.to_string()).collect(),
            placements: manifest.placements.iter().map(|placement| placement.domain.to_string()).collect(),
            secrets_read_from_here: references.collect(),
        }
    }

    fn union(self, other: Self) -> Self {
        let join = |mut names: Vec<String>, more: Vec<String>| {
            let known: BTreeSet<_> = names.iter().cloned().collect();
            names.extend(more.into_iter().filter(|name| !known.contains(name)));
            names
        };
        Self {
            projects: join(self.projects, other.projects),
            applications: join(self.applications, other.applications),
            cron: join(self.cron, other.cron),
            servers: join(self.servers, other.servers),
            placements: join(self.placements, other.placements),
            secrets_read_from_here: join(self.secrets_read_from_here, other.secrets_read_from_here),
        }
    }

    fn summary(&self) -> String {
        let parts = [
            (&self.projects, "project"),
            (&self.applications, "application"),
            (&self.cron, "cron job"),
            (&self.servers, "server"),
            (&self.placements, "placement"),
            (&self.secrets_read_from_here, "secret"),
        ];
        let parts: Vec<_> = parts
            .into_iter()
            .filter(|(names, _)| !names.is_empty())
            .map(|(names, noun)| counted(names.len(), noun))
            .collect();
        if parts.is_empty() { "it describes nothing".into() } else { parts.join(", ") }
    }
}

fn count<S: Serializer>(names: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    names.len().serialize(serializer)
}

impl Checked {
    fn add(&mut self, composed: Composed) {
        self.contents.push(Contents::of(&composed.manifest));
        self.warnings.extend(composed.warnings);
    }
}

/// Unless one is chosen, every environment has to be valid.
fn compose_each(mut opened: Opened) -> Result<Checked, Error> {
    let mut checked = Checked::default();
    // Only the place that applies it knows these.
    opened.choices.branch.get_or_insert_with(|| "main".into());
    // Most have none, and asking first would parse them twice.
    if opened.choices.environment.is_none()
        && let Ok(composed) = opened.compose()
        && !composed.has_environments
    {
        checked.add(composed);
        return Ok(checked);
    }
    opened.sandbox = Default::default();
    let environments =
        opened.choices.environment.clone().map_or_else(|| opened.composer().environments(), |chosen| vec![chosen]);
    let mut faults = Vec::new();
    for environment in &environments {
        // Each has the whole allowance of work, as it has when it is applied.
        (opened.choices.environment, opened.sandbox) = (Some(environment.clone()), Default::default());
        match opened.composer().compose() {
            Ok(composed) => checked.add(composed),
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
    if environments.is_empty() {
        opened.choices.environment = Some("production".into());
        checked.add(opened.compose()?);
    }
    Ok(Checked { environments, ..checked })
}
