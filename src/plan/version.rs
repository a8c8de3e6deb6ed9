//! A version of one application, and the manifest in which an earlier one takes the place of git's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Desired;
use crate::documents::manifest::{Application, CronJob, Input};
use crate::documents::yaml::Located;
use crate::model::names::{CommitId, FieldPath, ResourceId, Revision, VariableName};
use crate::model::secret::{HashKey, Secret};

/// What git and the secrets say of an application, as keyed fingerprints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// One of those that say so.
    pub commit: CommitId,
    definition: u64,
    /// Without those whose store is unavailable.
    secrets: BTreeMap<FieldPath, u64>,
}

/// An earlier version of an application, as far as it can still be had.
pub struct Earlier {
    /// Has it, perhaps with secrets that have been rotated since.
    pub manifest: Arc<Desired>,
    /// The fields of those secrets. They are left as they are.
    pub lost: BTreeSet<FieldPath>,
    /// What the server had before, where that manifest names nothing.
    pub variables: BTreeMap<VariableName, Secret>,
    pub branch: Option<String>,
    pub revision: Option<Revision>,
}

impl Version {
    /// An outage of a secret store is no difference.
    pub fn is_as(&self, other: &Self) -> bool {
        let is_same = |(field, secret)| other.secrets.get(field).is_none_or(|theirs| theirs == secret);
        self.definition == other.definition && self.secrets.iter().all(is_same)
    }

    /// The fields whose secrets `reread` does not have as they were. `None` if it is defined otherwise.
    pub fn lost_in(&self, reread: &Self) -> Option<BTreeSet<FieldPath>> {
        let lost = self.secrets.iter().filter(|(field, secret)| reread.secrets.get(*field) != Some(secret));
        (self.definition == reread.definition).then(|| lost.map(|(field, _)| field.clone()).collect())
    }
}

impl Desired {
    pub fn version_of(&self, application: &Application, commit: &CommitId, key: &HashKey) -> Version {
        let variables = application.env.iter().map(|(name, input)| (FieldPath::entry("env", name), input));
        let files = application.files.iter().map(|file| (FieldPath::entry("files", &file.name), &file.content));
        let secrets = variables.chain(files).filter(|(_, input)| input.source().is_some());
        let secrets = secrets
            .filter_map(|(field, input)| Some((field, key.start().add(self.values.exact(input)?.expose()).short())));
        let digest = self.digests.get(&application.resource()).copied().unwrap_or_default();
        Version {
            commit: commit.clone(),
            definition: key.start().add(&digest.to_string()).short(),
            secrets: secrets.collect(),
        }
    }

    pub fn jobs_of(&self, application: &ResourceId) -> impl Iterator<Item = &Located<CronJob>> {
        self.manifest.cron.iter().filter(move |job| belongs_to(job, application))
    }

    /// Puts the application back, with its declaration and its cron jobs.
    pub fn substitute(&mut self, resource: &ResourceId, earlier: &Earlier) {
        let named = self.manifest.applications.0.iter_mut().find(|named| named.resource() == *resource);
        let (Some(named), Some(former)) = (named, earlier.manifest.application(resource)) else { return };
        named.value = earlier.with_values(former, named);
        if let Some(declaration) = earlier.manifest.declaration_of(former) {
            // Other applications may share the file, and keep what it says now.
            let path = format!("{resource}, as verified");
            let own = path.parse().ok().map(|value| Arc::new(Located { value, origin: named.origin.clone() }));
            named.value.declaration = own;
            self.declarations.insert(path, declaration.clone());
        }
        let jobs = &mut self.manifest.cron.0;
        jobs.retain(|job| !belongs_to(job, resource));
        let taken: BTreeSet<_> = jobs.iter().map(|job| job.resource()).collect();
        jobs.extend(earlier.manifest.jobs_of(resource).filter(|job| !taken.contains(&job.resource())).cloned());
        self.claims = self.named();
    }
}

impl Earlier {
    /// With its secrets written out, since another application may need the new value of the same one.
    fn with_values(&self, former: &Application, place: &Located<Application>) -> Application {
        let (values, mut application) = (&self.manifest.values, former.clone());
        let written = |value| Located { value: Input::Written(value), origin: place.origin.clone() };
        let kept = |field, input: &Located<Input>, value: Option<Secret>| match input.source() {
            Some(_) => value.filter(|_| !self.lost.contains(&field)).map(written),
            None => Some(input.clone()),
        };
        let is_unnamed = |name| !self.manifest.names(&former.resource(), &FieldPath::entry("env", name));
        let replaced = self.variables.iter().filter(|(name, _)| is_unnamed(*name));
        let named = former.env.iter().filter_map(|(name, input)| {
            Some((name.clone(), kept(FieldPath::entry("env", name), input, values.of(input))?))
        });
        let variables = replaced.map(|(name, value)| (name.clone(), written(value.clone()))).chain(named);
        application.env = BTreeMap::from_iter(variables).into();
        application.files.0.retain_mut(|file| {
            let content =
                kept(FieldPath::entry("files", &file.name), &file.content, values.exact(&file.content).cloned());
            content.map(|content| file.value.content = content).is_some()
        });
        application.branch = former.branch.clone().or_else(|| self.branch.as_ref()?.parse().ok());
        let ran = self.revision.clone().map(|value| Located { value, origin: place.origin.clone() });
        application.revision = former.revision.clone().or(ran);
        application
    }
}

fn belongs_to(job: &CronJob, application: &ResourceId) -> bool {
    job.site() == *application.site() && job.app.as_deref() == Some(&application.name())
}
