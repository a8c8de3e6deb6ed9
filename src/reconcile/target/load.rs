//! From a commit to a session: the manifest, its secrets, and what is still known of the server.

use std::sync::Arc;

use super::admit::{Admission, blocking};
use super::{Reconciler, ResolvedTarget};
use crate::adapters::noust::Api;
use crate::plan::{Desired, Observation};
use crate::policy::target::Problem;
use crate::reconcile::{Loader, PlanOptions, Session};

impl Reconciler {
    pub(super) async fn load(
        &mut self,
        target: &Arc<ResolvedTarget>,
        admission: &Admission,
    ) -> Result<Session, Problem> {
        let commit = &admission.commit;
        let version = (commit.id.clone(), target.config.path().to_owned(), target.choices());
        let known = self
            .session
            .as_ref()
            .filter(|_| self.loaded.as_ref() == Some(&version))
            .map(|session| session.desired.clone());
        let (desired, files) = blocking({
            let (target, id, composed) = (target.clone(), commit.id.clone(), admission.composed.clone());
            move || {
                let loader = Loader::new(&target, Some(&id));
                (known.map_or_else(|| loader.desired(composed), |known| loader.refreshed(known)), loader.host_paths())
            }
        })
        .await;
        self.files.extend(files);
        let desired = desired.map_err(|problem| admission.unreachable.clone().unwrap_or(problem))?;
        let mut inputs = self.services.store.key.start();
        inputs
            .add(&commit.id.to_string())
            .add(target.config.path())
            .add(version.2.environment.as_deref().unwrap_or_default());
        for value in desired.values.0.values().chain(version.2.variables.values().map(|given| &given.text)) {
            inputs.add(value.expose());
        }
        self.loaded = Some(version);
        // An outage of a secret store is no rotation.
        let is_same_version = self.record.planned.as_ref() == Some(commit) && desired.values.complete().is_none();
        if self.record.inputs != inputs.hex() && !is_same_version {
            self.record.inputs = inputs.hex();
            self.record.start_afresh(chrono::Utc::now());
            // Their failure would be held against inputs that they never had.
            self.record.jobs.clear();
            self.troubled = 0;
        }
        self.record.planned = Some(commit.clone());
        self.record.claims =
            desired.claims().filter(|_| target.config.applies()).map(|resource| resource.to_string()).collect();
        self.record.applications =
            desired.manifest.applications.iter().map(|application| application.resource().to_string()).collect();
        Ok(self.session_for(target, desired, format!("git-{}", commit.id)))
    }

    fn session_for(&mut self, target: &ResolvedTarget, desired: Arc<Desired>, mark: String) -> Session {
        let config = &target.config;
        let (restart, deploy) = (config.applies() && config.restart(), config.applies() && config.deploy());
        let wants = PlanOptions {
            live: true,
            plan_unverified: false,
            untrusted: false,
            restart,
            deploy,
            prune: config.prunes(),
            heal: config.heal(),
            ignore: config.ignore.clone(),
        };
        let (observation, settled) = match self.session.take() {
            Some(earlier) if Arc::ptr_eq(&earlier.api.client, &target.client) => (earlier.observation, earlier.settled),
            // Another token sees other things.
            earlier => {
                self.read_whole = true;
                self.sweep = None;
                (Observation::default(), earlier.map_or_else(|| self.saved_settled.clone(), |earlier| earlier.settled))
            }
        };
        let api = Api::new(target.client.clone(), desired.clone(), mark);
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
