//! What merging a pull request would change. Its files are a stranger's: no secret is resolved, and nothing is sent.

use std::sync::Arc;

use super::{Session, Setup, Wants, blocking};
use crate::compose::{self, Files};
use crate::diagnostic::Faults;
use crate::manifest::Values;
use crate::noust::{Api, ApiError};
use crate::plan::{Debts, Desired, Observation, PlanView, Schedules, Wishes};
use crate::secret::HashKey;

#[derive(Debug)]
pub enum PreviewError {
    /// The merged files are no valid manifest.
    Invalid(Faults),
    Server(ApiError),
}

/// `base` is the target's branch as it is, and `merged` as the pull request would leave it. The view has no digest.
pub async fn preview(
    setup: &Arc<Setup>,
    _base: impl Files + Send + 'static,
    merged: impl Files + Send + 'static,
) -> Result<PlanView, PreviewError> {
    let (path, choices) = (setup.target.path().to_owned(), setup.choices());
    let composed =
        blocking(move || compose::from_repository(&merged, &path, &choices)).await.map_err(PreviewError::Invalid)?;
    let mut session = Session {
        api: Api::reading(setup.client.clone()).in_background(true),
        desired: Arc::new(Desired::new(Values::default(), composed)),
        wants: Wants {
            live: false,
            plan_unverified: false,
            restart: false,
            deploy: false,
            prune: false,
            heal: true,
            ignore: setup.target.ignore.clone(),
        },
        key: HashKey::derive(&setup.client.endpoint.token, "fingerprints"),
        observation: Observation::default(),
        settled: Wishes::default(),
        debts: Debts::new(),
        schedules: Schedules::new(),
    };
    Ok(session.plan().await.map_err(PreviewError::Server)?.view(String::new()))
}
