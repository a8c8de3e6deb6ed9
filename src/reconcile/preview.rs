//! What merging a pull request would change. Its files are a stranger's: no secret is resolved, and nothing is sent.

use std::sync::Arc;

use super::{Session, Setup, Wants, blocking};
use crate::compose::{self, Files};
use crate::diagnostic::Faults;
use crate::manifest::Values;
use crate::noust::{Api, ApiError};
use crate::plan::{Desired, PlanView, preview};

#[derive(Debug)]
pub enum PreviewError {
    /// The merged files are no valid manifest.
    Invalid(Faults),
    Server(ApiError),
}

/// `base` is the target's branch as it is, and `merged` as the pull request would leave it. The view has no digest.
pub async fn preview(
    setup: &Arc<Setup>,
    base: impl Files + Send + 'static,
    merged: impl Files + Send + 'static,
) -> Result<PlanView, PreviewError> {
    let (path, choices) = (setup.target.path().to_owned(), setup.choices());
    let compose = move |files: &dyn Files| compose::from_repository(files, &path, &choices);
    // A pull request may be what mends its base.
    let (base, merged) = blocking(move || (compose(&base).ok(), compose(&merged))).await;
    let merged = merged.map_err(PreviewError::Invalid)?;
    let desired = Arc::new(Desired::new(Values::default(), preview::without_hidden(merged.clone())));
    let wants = Wants { untrusted: true, ignore: setup.target.ignore.clone(), ..Wants::default() };
    let mut session = Session::new(Api::reading(setup.client.clone()).in_background(true), desired, wants);
    Ok(preview::view(session.plan().await.map_err(PreviewError::Server)?, base.as_ref(), &merged))
}
