//! A user's own manifests, committed one after the other for an empty simulated server.

use std::collections::{BTreeMap, BTreeSet};

use reqwest::Method;
use serde_json::{Value, json};

use super::Script;
use super::likeness::Likeness;
use super::stage::{Stage, ask, heading};
use crate::cli::console::{CAUTION, paint, say};
use crate::cli::manifest_file::ManifestFile;
use crate::cli::{Error, Exit};
use crate::simulator::Simulator;

const TARGET: &str = "rehearsal";

pub struct Rehearsal {
    versions: Vec<Likeness>,
    /// The one that a person goes on editing.
    last: Option<ManifestFile>,
    central: Simulator,
    nodes: BTreeMap<String, Simulator>,
    /// Each with the node that has it, or `None` for the central.
    teams: BTreeSet<(Option<String>, String)>,
    told: BTreeSet<&'static str>,
}

impl Script for Rehearsal {
    fn cast(&self, stage: &Stage) -> Result<Value, Error> {
        let mut target = Stage::target("simulated", "auto");
        target["declarations"] = json!({ "commands": true });
        Ok(
            json!({ "servers": { "simulated": stage.server("simulated", &self.central)? }, "targets": { TARGET: target } }),
        )
    }

    fn play(&mut self, stage: &Stage) -> Result<Exit, Error> {
        let (versions, mut exit) = (std::mem::take(&mut self.versions), Exit::Done);
        for version in &versions {
            heading(format_args!("{} is committed", version.name))?;
            exit = exit.max(self.merge(stage, version, &format!("Commit {}", version.name))?);
        }
        if let ([only], Exit::Done) = (&versions[..], exit) {
            exit = self.exercise(stage, only)?;
        }
        if stage.invite()? {
            self.follow_edits(stage)?;
        }
        Ok(exit)
    }
}

impl Rehearsal {
    /// A fault in any of the files is found before anything starts.
    pub fn of(files: impl Iterator<Item = ManifestFile>) -> Result<Self, Error> {
        let mut files: Vec<_> = files.collect();
        let versions = files.iter().map(Likeness::of).collect::<Result<_, _>>()?;
        let (nodes, teams, told) = Default::default();
        Ok(Self { versions, last: files.pop(), central: accommodating(), nodes, teams, told })
    }

    /// A change, its revert and a bad commit, for the first application that has a process.
    fn exercise(&mut self, stage: &Stage, original: &Likeness) -> Result<Exit, Error> {
        let applications = original.document["applications"].as_array().into_iter().flatten();
        let Some((index, application)) = applications.enumerate().find(|(_, one)| one["type"] != "static") else {
            say("\nIt names no application with a process, on which a change and a rollback could be shown.")?;
            return Ok(Exit::Done);
        };
        let domain = application["domain"].as_str().unwrap_or_default();
        let with = |variable: &str, value: &str| {
            let mut changed = original.clone();
            // An empty section may be written as a list or a text.
            let mut variables = application["env"].as_object().cloned().unwrap_or_default();
            variables.insert(variable.into(), value.into());
            changed.document["applications"][index]["env"] = variables.into();
            changed
        };

        heading(format_args!("A change: a commit gives {domain} the variable REHEARSAL"))?;
        let changed = self.merge(stage, &with("REHEARSAL", "on"), "Add REHEARSAL")?;
        heading("A removal: the commit is reverted, and the variable goes")?;
        let reverted = self.merge(stage, original, "Revert \"Add REHEARSAL\"")?;
        heading(format_args!("A rollback: a commit sets EXIT_AFTER, which makes the simulated {domain} exit"))?;
        self.merge(stage, &with("EXIT_AFTER", "0"), "Add EXIT_AFTER")?;
        stage.await_page(&format!("targets/{TARGET}"), "<strong>Rolled back</strong>")?;
        heading("The bad commit is reverted, which ends the quarantine")?;
        Ok(self.merge(stage, original, "Revert \"Add EXIT_AFTER\"")?.max(changed).max(reverted))
    }

    fn follow_edits(&mut self, stage: &Stage) -> Result<(), Error> {
        let Some(file) = self.last.take().filter(|file| !file.is_standard_input()) else { return Ok(()) };
        let prompt = format!("\nEdit {} and press Enter to commit it here, or type q to end the demo.", file.name());
        while ask(&prompt)?.is_some_and(|typed| typed.trim() != "q") {
            match Likeness::of(&file) {
                Ok(version) => drop(self.merge(stage, &version, &format!("Edit {}", version.name))?),
                Err(fault) => drop(fault.report(false)),
            }
        }
        Ok(())
    }

    fn merge(&mut self, stage: &Stage, version: &Likeness, subject: &str) -> Result<Exit, Error> {
        for liberty in version.liberties.iter().filter(|liberty| self.told.insert(liberty)) {
            say(format_args!("{} {liberty}", paint(CAUTION, "in this rehearsal:")))?;
        }
        self.provide_for(stage, version)?;
        stage.roll_out(&version.files(), subject, TARGET)
    }

    /// What a manifest cannot create: nodes and teams.
    fn provide_for(&mut self, stage: &Stage, version: &Likeness) -> Result<(), Error> {
        for name in version.nodes() {
            self.nodes.entry(name.into()).or_insert_with(|| {
                let node = accommodating();
                self.central.join(name, &node);
                node
            });
        }
        let nodes = self.nodes.iter().map(|(name, node)| (Some(name.clone()), node));
        for (name, server) in nodes.chain([(None, &self.central)]) {
            for team in version.teams().into_iter().map(str::to_ascii_lowercase).filter(|team| team != "default") {
                if self.teams.insert((name.clone(), team.clone())) {
                    stage.by_hand(server, &[(Method::POST, "/teams", json!({ "name": team, "slug": team }))])?;
                }
            }
        }
        Ok(())
    }
}

fn accommodating() -> Simulator {
    let server = Simulator::start();
    server.accommodate();
    server
}
