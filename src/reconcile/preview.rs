//! What merging a pull request would change. Its files are a stranger's: no secret is resolved, and nothing is sent.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{PlanOptions, ResolvedTarget, Session, blocking};
use crate::adapters::noust::{Api, ApiError};
use crate::adapters::sandbox::Sandbox;
use crate::documents::compose::{self, Choices, Files};
use crate::documents::manifest::{Input, Values};
use crate::documents::yaml;
use crate::model::diagnostic::Faults;
use crate::plan::preview::Version;
use crate::plan::{Desired, PlanView, preview};

#[derive(Debug)]
pub enum PreviewError {
    /// The merged files are no valid manifest.
    Invalid(Faults),
    Server(ApiError),
}

/// `base` is the target's branch as it is, and `merged` as the pull request would leave it. The view has no digest.
pub async fn preview(
    target: &Arc<ResolvedTarget>,
    base: impl Files + Send + 'static,
    merged: impl Files + Send + 'static,
) -> Result<PlanView, PreviewError> {
    let (path, choices) = (target.config.path().to_owned(), target.choices());
    let compose = move |files: &dyn Files| version(files, &path, &choices);
    // A pull request may be what mends its base.
    let (base, merged) = blocking(move || (compose(&base).ok(), compose(&merged))).await;
    let mut merged = merged.map_err(PreviewError::Invalid)?;
    let inputs = merged.composed.manifest.applications.iter().flat_map(|application| application.inputs());
    for input in inputs {
        if let Input::Reference(source) = &input.value
            && let Err(reason) = target.grant.allows(source)
        {
            merged
                .composed
                .warnings
                .push(input.origin.says(format!("merging would fail the target, since {source} {reason}")));
        }
    }
    let desired = Arc::new(Desired::new(Values::default(), preview::without_hidden(merged.composed.clone())));
    let wants = PlanOptions {
        untrusted: true,
        prune: target.config.prunes(),
        ignore: target.config.ignore.clone(),
        ..PlanOptions::default()
    };
    let mut session = Session::new(Api::reading(target.client.clone()).in_background(true), desired, wants);
    Ok(preview::view(session.plan().await.map_err(PreviewError::Server)?, base.as_ref(), &merged))
}

fn version(files: &dyn Files, path: &str, choices: &Choices) -> Result<Version, Faults> {
    const MOST_FILES_COMPARED: usize = 1000;
    let composed = compose::from_repository(files, path, choices, &Sandbox::default())?;
    let inputs = composed.manifest.applications.iter().flat_map(|application| application.inputs());
    let named: BTreeSet<_> =
        inputs.filter_map(|input| input.file()).filter(|file| !file.starts_with(['/', '~'])).collect();
    let hash = |file: &str| {
        let content = files.read(&Path::new(path).with_file_name(file).to_string_lossy(), yaml::MAX_BYTES);
        (file.to_owned(), content.ok().map(|content| Sha256::digest(content).into()))
    };
    let referenced = named.into_iter().take(MOST_FILES_COMPARED).map(hash).collect();
    Ok(Version { composed, referenced })
}
