//! Runs the planner as a pass does: it is told each fact only once it has asked for it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::server::Server;
use super::snapshot::Snapshot;
use crate::documents::compose::{self, Choices, Files, InProcess, Listed};
use crate::documents::manifest::{Source, Values};
use crate::documents::yaml::{FromYaml, Located, Reader};
use crate::model::names::CommitId;
use crate::model::secret::{HashKey, Secret};
use crate::plan::{self, Desired, IgnoreRule, ManagedFields, Naming, Observation, Options, Ownership, Plan, Query};

pub struct Fixture {
    desired: Desired,
    pub heal: bool,
    pub prune: bool,
    pub untrusted: bool,
    pub ignore: Vec<Located<IgnoreRule>>,
    pub ownership: Ownership,
    pub managed: ManagedFields,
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
        Self {
            desired,
            heal: true,
            prune: false,
            untrusted: false,
            ignore: Vec::new(),
            ownership: Ownership::default(),
            managed: ManagedFields::default(),
        }
    }

    /// The one place where these tests call the planner.
    pub fn draft(&self, observation: &Observation) -> Result<Plan, BTreeSet<Query>> {
        let options = Options {
            key: &key(),
            live: false,
            plan_unverified: false,
            restart: false,
            deploy: false,
            ships_revisions: true,
            prune: self.prune,
            untrusted: self.untrusted,
            ignore: &self.ignore,
            managed: &self.managed,
            ownership: &self.ownership,
            quarantine: &Default::default(),
            awaits_answers: true,
            heal: self.heal,
            pending: &Default::default(),
            schedules: &Default::default(),
        };
        plan::draft(&self.desired, observation, options).outcome
    }

    /// With this field of `a.test` left to someone else.
    pub fn ignoring(mut self, field: &str) -> Self {
        let mut reader = Reader::new();
        let rule = reader.open("rule", format!("{{application: a.test, fields: [{field}]}}").as_bytes()).unwrap();
        self.ignore.push(FromYaml::read(&rule, &mut reader).unwrap());
        self
    }

    /// As if its store were unavailable.
    pub fn lose_the_secret(&mut self) {
        self.desired.values = Values::default();
        self.desired.values.insert_outage(Source::Env("SECRET".into()), "is out of reach".into());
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
        let (managed, _) = self.managed.after(&self.plan(server).sightings, self.naming(&key())).unwrap();
        Self { managed, ..self }
    }

    /// As an agent that has applied the `earlier` manifest to the server as it was `before`, has seen it `after`, and
    /// now prunes.
    pub fn following(self, earlier: &str, before: &Server, after: &Server) -> Self {
        let mut earlier = Self::of(earlier);
        let (plan, key) = (earlier.plan(before), key());
        let naming = earlier.naming(&key);
        earlier.managed = earlier.managed.after(&plan.sightings, naming).unwrap_or_default().0;
        plan.changes.iter().for_each(|change| earlier.managed.acquire(change, naming));
        let seen = earlier.managed.after(&earlier.plan(after).sightings, naming).map(|(managed, _)| managed);
        Self {
            managed: seen.unwrap_or(earlier.managed),
            ownership: Ownership { removes: true, ..self.ownership },
            ..self
        }
    }

    fn naming<'k>(&self, key: &'k HashKey) -> Naming<'k> {
        static COMMIT: LazyLock<CommitId> = LazyLock::new(CommitId::none);
        Naming { key, commit: &COMMIT, source: self.ownership.source }
    }
}

pub fn key() -> HashKey {
    HashKey::derive(&Secret::new("token"), "fixture")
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
