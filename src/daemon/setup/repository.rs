//! A repository with its credentials and its cache.

use std::sync::Arc;

use tokio::sync::watch;

use super::Preparer;
use super::app::AppLink;
use crate::adapters::git::{Mirror, Remote, Tip};
use crate::adapters::secret_stores::OwnSecrets;
use crate::adapters::sign_in::SignIn;
use crate::config::{self, Schedule};
use crate::documents::yaml::Located;
use crate::model::names::{ConfigName, Reference};
use crate::model::secret::Secret;
use crate::reconcile::{Fetches, ManifestSource};

/// Where the last fetch found each reference that `updates` follow. `None` where there is no such thing.
pub type Tips = Vec<(Reference, Option<Tip>)>;

pub struct Repository {
    pub source: ManifestSource,
    pub poll: Schedule,
    pub fetches: Arc<Fetches>,
    pub tips: watch::Sender<Tips>,
    pub webhook_secret: Option<Secret>,
    pub(super) remote: Option<Remote>,
    /// The app that it is fetched as.
    app: Option<Arc<SignIn>>,
}

impl Preparer<'_> {
    pub(super) fn repository(
        &mut self,
        name: &ConfigName,
        repository: &Located<config::Repository>,
        app: Option<&AppLink>,
        own: &Arc<OwnSecrets>,
    ) -> Repository {
        let [ca_file, ssh_key, known_hosts] =
            [&repository.ca_file, &repository.ssh_key, &repository.known_hosts].map(|path| {
                let path = path.as_ref()?.under(&self.folder);
                self.file(path.clone(), &repository.origin).map(|_| path)
            });
        let remote = repository.url.as_ref().map(|url| Remote {
            url: url.relative_to(&self.folder),
            username: repository.username.as_deref().map(str::to_owned),
            token: self.credential(repository.token.as_ref()),
            ca_file,
            proxy: repository.proxy.as_deref().map(str::to_owned),
            ssh_key,
            known_hosts,
            timeout: repository.timeout(),
        });
        let earlier = self.earlier.and_then(|earlier| earlier.repositories.get(name));
        let app = app.filter(|_| repository.is_fetched_over_http()).map(|app| app.sign_in.clone());
        let unchanged = earlier.filter(|earlier| {
            earlier.remote == remote && earlier.app.as_ref().map(Arc::as_ptr) == app.as_ref().map(Arc::as_ptr)
        });
        let source = match (&remote, unchanged) {
            (Some(_), Some(unchanged)) => unchanged.source.clone(),
            (Some(remote), None) => {
                let mirror = Mirror::new(self.caches.git_cache(name), remote.clone());
                ManifestSource::Git(Arc::new(mirror.fetching_as(app.clone())))
            }
            (None, _) => ManifestSource::Directory(
                repository.directory.as_ref().map(|path| path.under(&self.folder)).unwrap_or_default(),
                own.clone(),
            ),
        };
        Repository {
            source,
            poll: repository.poll(),
            fetches: earlier.map(|earlier| earlier.fetches.clone()).unwrap_or_default(),
            tips: watch::Sender::default(),
            webhook_secret: self.credential(repository.webhook_secret.as_ref()),
            remote,
            app,
        }
    }

    /// What its `ca_file` holds.
    pub(super) fn authorities(&mut self, repository: &Located<config::Repository>) -> Option<Vec<u8>> {
        self.file(repository.ca_file.as_ref()?.under(&self.folder), &repository.origin)
    }
}
