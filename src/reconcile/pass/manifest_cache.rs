//! From a commit to a manifest with its secrets. It is composed once for each commit; secrets are read in each pass.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;

use super::Context;
use crate::adapters::tasks::blocking;
use crate::documents::compose::{Choices, Composed};
use crate::documents::manifest::Values;
use crate::model::names::CommitId;
use crate::plan::Desired;
use crate::policy::gates::Content;
use crate::policy::target::{Inputs, Problem, ProblemKind};
use crate::reconcile::Loader;

#[derive(Default)]
pub struct ManifestCache(Option<(Version, Arc<Desired>)>);

/// All that a manifest is composed from.
#[derive(Clone, PartialEq)]
struct Version {
    commit: CommitId,
    path: String,
    choices: Choices,
}

/// One copy of a manifest that comes out the same for several targets.
#[derive(Default)]
pub struct SharedManifests {
    copies: Mutex<BTreeMap<(CommitId, String), Copies>>,
    /// Those that do not depend on a target's name. They hold no secret.
    anonymous: Mutex<Vec<(Version, Weak<Desired>)>>,
}

/// Of one file of one commit, for different choices and secrets.
type Copies = Vec<Weak<Desired>>;

impl ManifestCache {
    /// `composed` is the manifest, where it has been read already. `asked_at` is when the pass was asked for.
    pub async fn load(
        &mut self,
        context: &Context,
        commit: &CommitId,
        composed: Option<Composed>,
        asked_at: Instant,
    ) -> Result<(Arc<Desired>, Inputs), Problem> {
        let target = &context.target;
        let version = Version { commit: commit.clone(), path: target.config.path().into(), choices: target.choices() };
        let known = match self.0.take() {
            Some((earlier, desired)) if earlier == version => desired,
            _ => compose(context, version.clone(), composed).await?,
        };
        self.0 = Some((version.clone(), known.clone()));

        target.check_scope(&known).map_err(|faults| ProblemKind::Manifest.because(faults))?;
        let desired = with_secrets(context, &version, known, asked_at).await?;
        let inputs = inputs(context, &version, &desired);
        self.0 = Some((version, desired.clone()));
        Ok((desired, inputs))
    }
}

async fn compose(context: &Context, version: Version, composed: Option<Composed>) -> Result<Arc<Desired>, Problem> {
    let (target, services) = (context.target.clone(), context.services.clone());
    let compose = move || {
        let share = |composed| services.manifests.share(&version, Arc::new(Desired::new(Values::default(), composed)));
        let from_git = |choices| target.source.tree(Some(&version.commit)).compose(&version.path, choices).map(share);
        if let Some(composed) = composed {
            return Ok(share(composed));
        }
        // A manifest that uses the target's name cannot be composed without it.
        let anonymous = Version { choices: Choices { target: None, ..version.choices.clone() }, ..version.clone() };
        services.manifests.once(&anonymous, || from_git(&anonymous.choices)).or_else(|_| from_git(&version.choices))
    };
    context.locally(compose).await
}

async fn with_secrets(
    context: &Context,
    version: &Version,
    known: Arc<Desired>,
    asked_at: Instant,
) -> Result<Arc<Desired>, Problem> {
    if known
        .manifest
        .applications
        .iter()
        .flat_map(|application| application.inputs())
        .all(|input| input.source().is_none())
    {
        return Ok(known);
    }
    let (target, services, version) = (context.target.clone(), context.services.clone(), version.clone());
    let read = blocking(move || {
        let loader = Loader::new(&target, Some(&version.commit)).asked_at(asked_at);
        (loader.refreshed(known).map(|desired| services.manifests.share(&version, desired)), loader.host_paths())
    });
    let (desired, files) = context.services.secret_reads.pass(1, read).await;
    context.files.lock().extend(files);
    desired
}

fn inputs(context: &Context, Version { commit, path, choices }: &Version, desired: &Desired) -> Inputs {
    let fingerprint = |secrets: &[&str]| {
        let mut hash = context.services.store.key.start();
        hash.add(&commit.to_string()).add(path).add(choices.environment.as_deref().unwrap_or_default());
        for text in secrets.iter().copied().chain(choices.variables.values().map(|given| given.text.expose())) {
            hash.add(text);
        }
        hash.hex()
    };
    let secrets = desired.values.complete().map(|secrets| secrets.map(|secret| secret.expose()).collect::<Vec<_>>());
    let content = if context.target.soaks(false).is_empty() { Content::default() } else { content(context, desired) };
    Inputs { with_secrets: secrets.as_deref().map(fingerprint), without_secrets: Some(fingerprint(&[])), content }
}

fn content(context: &Context, Desired { digest, fields, values, .. }: &Desired) -> Content {
    let keyed = |digest: &u64| {
        let mut hash = context.services.store.key.start();
        hash.add(&digest.to_string());
        hash
    };
    let whole = values
        .complete()
        .map(|secrets| secrets.fold(&mut keyed(digest), |hash, secret| hash.add(secret.expose())).short());
    Content { whole, fields: fields.iter().map(|(place, digest)| (*place, keyed(digest).short())).collect() }
}

impl SharedManifests {
    /// Composes only what no other target holds already.
    fn once(
        &self,
        version: &Version,
        compose: impl FnOnce() -> Result<Arc<Desired>, Problem>,
    ) -> Result<Arc<Desired>, Problem> {
        let held =
            self.anonymous.lock().iter().filter(|(other, _)| other == version).find_map(|(_, held)| held.upgrade());
        if let Some(desired) = held {
            return Ok(desired);
        }
        let (desired, mut anonymous) = (compose()?, self.anonymous.lock());
        anonymous.retain(|(_, held)| held.strong_count() > 0);
        anonymous.push((version.clone(), Arc::downgrade(&desired)));
        Ok(desired)
    }

    fn share(&self, version: &Version, desired: Arc<Desired>) -> Arc<Desired> {
        let mut shared = self.copies.lock();
        shared.retain(|_, copies| {
            copies.retain(|copy| copy.strong_count() > 0);
            !copies.is_empty()
        });
        let copies = shared.entry((version.commit.clone(), version.path.clone())).or_default();
        let same = copies.iter().filter_map(Weak::upgrade).find(|copy| Arc::ptr_eq(copy, &desired) || *copy == desired);
        same.unwrap_or_else(|| {
            copies.push(Arc::downgrade(&desired));
            desired
        })
    }
}
