//! Runs the planner as a pass does: it is told each fact only once it has asked for it.

use std::collections::BTreeSet;

use super::server::{Server, name};
use super::snapshot::Snapshot;
use crate::documents::compose::{self, Choices, Files, InProcess, Listed};
use crate::documents::manifest::{Source, Values};
use crate::model::secret::{HashKey, Secret};
use crate::plan::{self, Desired, ManagedFields, Observation, Options, Plan, Query};

pub struct Fixture {
    desired: Desired,
    pub heal: bool,
    pub prune: bool,
    pub untrusted: bool,
    managed: ManagedFields,
}

pub fn plan(manifest: &str, server: &Server) -> Snapshot {
    Fixture::of(manifest).snapshot(server)
}

/// A manifest of `a.test` alone, with these further keys.
pub fn application(keys: &str) -> String {
    format!("applications: [{{domain: a.test, {keys}}}]")
}

impl Fixture {
    pub fn of(manifest: &str) -> Self {
        Self::declaring(manifest, "")
    }

    /// The manifest can name the declaration as `noust.yaml`, and a secret as `{from_env: SECRET}`.
    pub fn declaring(manifest: &str, declaration: &str) -> Self {
        let repository = Repository { manifest: &format!("version: 1\n{manifest}"), declaration };
        let composed = compose::from_repository(&repository, "manifest.yaml", &Choices::default(), &InProcess);
        let mut values = Values::default();
        values.insert(Source::Env("SECRET".into()), Secret::new("hunter2"));
        let desired = Desired::new(values, composed.unwrap_or_else(|faults| panic!("{faults}")));
        Self { desired, heal: true, prune: false, untrusted: false, managed: ManagedFields::default() }
    }

    /// The one place where these tests call the planner.
    pub fn draft(&self, observation: &Observation) -> Result<Plan, BTreeSet<Query>> {
        let options = Options {
            key: &HashKey::derive(&Secret::new("token"), "fixture"),
            live: false,
            plan_unverified: false,
            restart: false,
            deploy: false,
            prune: self.prune,
            untrusted: self.untrusted,
            ignore: &[],
            managed: &self.managed,
            heal: self.heal,
            pending: &Default::default(),
            schedules: &Default::default(),
        };
        plan::draft(&self.desired, observation, options).outcome
    }

    /// With the questions of each round.
    pub fn observe(&self, server: &Server) -> (Plan, Vec<BTreeSet<Query>>) {
        let (mut observation, mut rounds) = (Observation::default(), Vec::new());
        loop {
            match self.draft(&observation) {
                Ok(plan) => return (plan, rounds),
                Err(missing) => {
                    missing.iter().for_each(|query| observation.learn(query.clone(), server.answer(query)));
                    assert!(!rounds.contains(&missing), "it asks again for {missing:?}");
                    rounds.push(missing);
                }
            }
        }
    }

    pub fn plan(&self, server: &Server) -> Plan {
        self.observe(server).0
    }

    pub fn snapshot(&self, server: &Server) -> Snapshot {
        Snapshot(self.plan(server))
    }

    /// As an agent that has seen the server in this state.
    pub fn having_seen(self, server: &Server) -> Self {
        let (managed, _) = self.managed.after(&self.plan(server).sightings, &name(&"a".repeat(40))).unwrap();
        Self { managed, ..self }
    }
}

struct Repository<'a> {
    manifest: &'a str,
    declaration: &'a str,
}

impl Files for Repository<'_> {
    fn read(&self, path: &str, _: u64) -> Result<Vec<u8>, String> {
        match path {
            "manifest.yaml" => Ok(self.manifest.into()),
            "noust.yaml" => Ok(self.declaration.into()),
            _ => Err("no such file".into()),
        }
    }

    fn list(&self, _: &str) -> Result<Vec<Listed>, String> {
        Ok(Vec::new())
    }
}
