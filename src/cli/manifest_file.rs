//! A manifest on disk or on standard input, and the session that the command line plans it in.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Error, Global};
use crate::diagnostic::Diagnostic;
use crate::manifest::Manifest;
use crate::noust::Api;
use crate::plan::{Debts, Desired, Observation, Schedules, Wishes};
use crate::reconcile::{Session, Wants};
use crate::secret::HashKey;
use crate::{git, secrets, yaml};

#[derive(clap::Args)]
pub struct ManifestFile {
    /// The manifest, or - for standard input
    #[arg(value_name = "FILE")]
    path: PathBuf,
}

impl ManifestFile {
    pub fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    pub fn name(&self) -> String {
        if self.is_standard_input() { "<stdin>".into() } else { self.path.display().to_string() }
    }

    pub fn read(&self) -> Result<Vec<u8>, Error> {
        let bytes = match self.is_standard_input() {
            true => secrets::read_bounded(io::stdin(), yaml::MAX_BYTES)
                .map_err(|error| format!("cannot read standard input: {error}")),
            false => secrets::read_file(&self.path),
        };
        bytes.map_err(|message| Error::new("io", message))
    }

    pub fn parse(&self, bytes: &[u8]) -> Result<(Manifest, Vec<Diagnostic>), Error> {
        Manifest::parse(&self.name(), bytes).map_err(|faults| Error::in_file("invalid_manifest", faults))
    }

    /// The manifest is valid and every secret is resolved before the server is called at all.
    pub fn session(&self, global: &Global, wants: Wants) -> Result<Session, Error> {
        if self.is_standard_input() && global.server.takes_standard_input() {
            return Err(Error::new("usage", "the manifest and the token cannot both come from standard input"));
        }
        let bytes = self.read()?;
        let (manifest, warnings) = self.parse(&bytes)?;
        let folder = self.path.with_file_name("");
        let values = secrets::resolve(&manifest, |source| secrets::from_host(source, &folder))
            .map_err(|faults| Error::in_file("secret", faults))?;
        let (client, desired) = (global.server.connect()?, Arc::new(Desired { manifest, values, warnings }));
        let mark = match git::committed_as(&self.path, &bytes) {
            Some((commit, true)) => format!("git-{commit}"),
            Some((commit, false)) => format!("git-{commit}-edited"),
            None => "noust-agent-apply".into(),
        };
        let key = HashKey::derive(&client.endpoint.token, "fingerprints");
        let api = Api::new(client, desired.clone(), mark).because(global.reason.clone());
        Ok(Session {
            api,
            desired,
            wants,
            key,
            observation: Observation::default(),
            settled: Wishes::default(),
            debts: Debts::new(),
            schedules: Schedules::new(),
        })
    }
}

/// A person sees the plan, so a secret that cannot be compared is planned, and all that differs is to be made equal.
pub fn by_hand() -> Wants {
    Wants {
        live: false,
        plan_unverified: true,
        restart: false,
        deploy: false,
        heal: true,
        ignore: yaml::List::default(),
    }
}
