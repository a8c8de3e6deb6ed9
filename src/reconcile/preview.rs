//! What merging a pull request would change. Its files are a stranger's: no secret is resolved, and nothing is sent.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{PlanOptions, ResolvedTarget, Services, Session};
use crate::adapters::noust::{Api, ApiError};
use crate::adapters::sandbox::Sandbox;
use crate::adapters::store::StoreError;
use crate::adapters::tasks::blocking;
use crate::documents::compose::{self, Choices, Files};
use crate::documents::manifest::{Input, Values};
use crate::documents::{stand_in, yaml};
use crate::model::diagnostic::Faults;
use crate::plan::preview::Version;
use crate::plan::{Desired, Ownership, PlanView, preview};

#[derive(Debug)]
pub enum PreviewError {
    /// The merged files are no valid manifest.
    Invalid(Faults),
    Server(ApiError),
    Store(StoreError),
}

/// `base` is the target's branch as it is, and `merged` as the pull request would leave it. The view has no digest.
pub async fn preview(
    target: &Arc<ResolvedTarget>,
    services: &Services,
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
    let whole = Arc::new(Desired::new(Values::default(), merged.composed.clone()));
    target.check_scope(&whole).map_err(PreviewError::Invalid)?;
    let desired = Arc::new(Desired::new(Values::default(), preview::without_hidden(merged.composed.clone())));
    let options = PlanOptions {
        untrusted: true,
        prune: target.config.prunes_declarations(),
        ignore: target.config.ignore.clone(),
        ..PlanOptions::default()
    };
    let mut session = Session::new(Api::reading(target.client.clone()).in_background(true), desired, options);
    if let Some((base, cell)) = base.as_ref().zip(services.registry.cell(&target.identity.name)) {
        let managed = services.store.managed_fields(target.server.id.clone(), cell.name.clone());
        // What the branch has dropped already is not this pull request's doing.
        let base = Desired::new(Values::default(), base.composed.clone());
        let managed =
            managed.await.map_err(PreviewError::Store)?.for_strangers(|resource, path| base.names(resource, path));
        (session.key, session.managed) = (services.store.key.clone(), Arc::new(managed));
        session.ownership = Ownership { whole: Some(whole), ..target.ownership(&cell.state(), services) };
    }
    Ok(preview::view(session.plan().await.map_err(PreviewError::Server)?, base.as_ref(), &merged))
}

fn version(files: &dyn Files, path: &str, choices: &Choices) -> Result<Version, Faults> {
    const MOST_FILES_COMPARED: usize = 1000;
    let mut composed = compose::from_repository(files, path, choices, &Sandbox::default())?;
    let inputs = composed.manifest.applications.iter().flat_map(|application| application.inputs());
    let named: BTreeMap<_, _> = inputs.filter_map(|input| Some((input.file()?, &input.origin))).collect();
    let mut referenced = BTreeMap::new();
    for (file, origin) in named.into_iter().filter(|(file, _)| !file.starts_with(['/', '~'])).take(MOST_FILES_COMPARED)
    {
        let hash = hash_of(files, &Path::new(path).with_file_name(file));
        if let Err(reason) = &hash {
            composed.warnings.push(origin.says(format!("merging would fail the target, since {reason}")));
        }
        referenced.insert(file.to_owned(), hash.ok());
    }
    Ok(Version { composed, referenced })
}

fn hash_of(files: &dyn Files, path: &Path) -> Result<[u8; 32], String> {
    let content = files.read(&path.to_string_lossy(), yaml::MAX_BYTES)?;
    stand_in::refuse(&content).map_err(|reason| format!("{path:?} {reason}"))?;
    Ok(Sha256::digest(content).into())
}
