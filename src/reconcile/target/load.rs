//! From a commit to a session: the manifest, its secrets, and what is still known of the server.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::admit::{Admission, blocking};
use super::{Reconciler, Setup};
use crate::manifest::{Manifest, Source};
use crate::names::CommitId;
use crate::noust::Api;
use crate::plan::{Desired, Observation};
use crate::reconcile::{Session, Wants};
use crate::secret::Secret;
use crate::status::{Problem, ProblemKind};
use crate::{secrets, yaml};

impl Reconciler {
    pub(super) async fn load(&mut self, setup: &Arc<Setup>, admission: &Admission) -> Result<Session, Problem> {
        let commit = &admission.commit;
        let version = format!("{}:{}", commit.id, setup.target.path());
        let known = self.session.as_ref().filter(|_| self.loaded == version).map(|session| session.desired.clone());
        let (desired, files) = blocking({
            let (setup, id, text) = (setup.clone(), commit.id.clone(), admission.text.clone());
            move || {
                let loader = Loader { setup: &setup, commit: &id, files: RefCell::default() };
                (loader.desired(known, text), loader.files.into_inner())
            }
        })
        .await;
        self.files = files.into_iter().chain(setup.source.host_path(setup.target.path())).collect();
        let desired = desired.map_err(|problem| admission.unreachable.clone().unwrap_or(problem))?;
        self.loaded = version;

        let mut inputs = self.services.store.key.start();
        desired.values.0.values().fold(inputs.add(&self.loaded), |hash, value| hash.add(value.expose()));
        if self.record.inputs != inputs.hex() {
            self.record.inputs = inputs.hex();
            self.record.start_afresh(chrono::Utc::now());
            // Their failure would be held against inputs that they never had.
            self.record.jobs.clear();
            self.troubled = 0;
        }
        self.record.planned = Some(commit.clone());
        self.record.claims =
            desired.manifest.claims().filter(|_| setup.target.applies()).map(|resource| resource.to_string()).collect();
        self.record.applications =
            desired.manifest.applications.iter().map(|application| application.resource().to_string()).collect();
        Ok(self.session_for(setup, desired, format!("git-{}", commit.id)))
    }

    fn session_for(&mut self, setup: &Setup, desired: Arc<Desired>, mark: String) -> Session {
        let target = &setup.target;
        let (restart, deploy) = (target.applies() && target.restart(), target.applies() && target.deploy());
        let wants = Wants {
            live: true,
            plan_unverified: false,
            restart,
            deploy,
            heal: target.heal(),
            ignore: target.ignore.clone(),
        };
        let (observation, settled) = match self.session.take() {
            Some(earlier) if Arc::ptr_eq(&earlier.api.client, &setup.client) => (earlier.observation, earlier.settled),
            // Another token sees other things.
            earlier => {
                self.read_whole = true;
                self.sweep = None;
                (Observation::default(), earlier.map_or_else(|| self.saved_settled.clone(), |earlier| earlier.settled))
            }
        };
        let api = Api::new(setup.client.clone(), desired.clone(), mark);
        Session {
            api,
            desired,
            wants,
            key: self.services.store.key.clone(),
            observation,
            settled,
            debts: self.record.debts.clone(),
            schedules: self.record.schedules.clone(),
        }
    }
}

struct Loader<'a> {
    setup: &'a Setup,
    commit: &'a CommitId,
    /// The files of this host that were asked for.
    files: RefCell<Vec<PathBuf>>,
}

impl Loader<'_> {
    /// Secrets are resolved on every pass: they change without a commit.
    fn desired(&self, known: Option<Arc<Desired>>, text: Option<Vec<u8>>) -> Result<Arc<Desired>, Problem> {
        let resolve = |manifest| {
            secrets::resolve(manifest, |source| self.secret(source))
                .map_err(|faults| ProblemKind::Secret.because(faults))
        };
        if let Some(known) = known {
            let values = resolve(&known.manifest)?;
            return Ok(if values == known.values {
                known.clone()
            } else {
                Arc::new(Desired { values, ..Desired::clone(&known) })
            });
        }
        let path = self.setup.target.path();
        let text = text.map_or_else(|| self.setup.source.read(self.commit, path, yaml::MAX_BYTES), Ok)?;
        let (manifest, warnings) =
            Manifest::parse(path, &text).map_err(|faults| ProblemKind::Manifest.because(faults))?;
        Ok(Arc::new(Desired { values: resolve(&manifest)?, manifest, warnings }))
    }

    fn secret(&self, source: &Source) -> Result<Secret, String> {
        let (grant, origin) = (&self.setup.grant, &self.setup.source);
        let path = match source {
            Source::Env(name) => return grant.variable(name),
            Source::Credential(_) => return Err("is not granted".into()),
            Source::File(path) => secrets::with_home(path),
        };
        if path.is_absolute() {
            self.files.borrow_mut().extend(grant.names(&path).then(|| path.clone()));
            return grant.file(&path);
        }
        let beside = Path::new(self.setup.target.path()).with_file_name(path).to_string_lossy().into_owned();
        let bytes = origin
            .read(self.commit, &beside, secrets::MAX_BYTES)
            .map_err(|problem| format!("cannot be read: {}", problem.message))?;
        self.files.borrow_mut().extend(origin.host_path(&beside));
        secrets::from_bytes(&bytes)
    }
}
