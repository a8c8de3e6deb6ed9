//! From a configuration to things that are ready for use. All that can be wrong with it shows here. It blocks.

mod credentials;
mod reporting;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use reporting::Reporting;

use super::ConfigSource;
use crate::adapters::git::{Mirror, Remote, TrustedKeys};
use crate::adapters::noust::{Client, Endpoint};
use crate::adapters::secret_stores::{self, OwnSecrets};
use crate::adapters::store::{StateDir, StoreError};
use crate::config::{self, Config, Schedule};
use crate::documents::manifest::Source;
use crate::documents::yaml::Located;
use crate::model::diagnostic::{Diagnostic, Faults, Origin};
use crate::model::names::ConfigName;
use crate::model::secret::Secret;
use crate::policy::target::Identity;
use crate::reconcile::{Fetches, Follower, ManifestSource, ResolvedTarget, Server, Services};

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Config(#[from] Faults),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Host(String),
}

pub struct ResolvedConfig {
    pub config: Config,
    pub repositories: BTreeMap<ConfigName, Arc<Repository>>,
    pub targets: BTreeMap<ConfigName, Arc<ResolvedTarget>>,
    pub reporting: Reporting,
    pub viewer_token: Option<Secret>,
    pub stores: credentials::Stores,
    /// A change to one of these calls for a reload.
    pub files: Vec<PathBuf>,
}

pub struct Repository {
    pub source: ManifestSource,
    pub poll: Schedule,
    pub fetches: Arc<Fetches>,
    pub webhook_secret: Option<Secret>,
    remote: Option<Remote>,
}

#[derive(Clone)]
struct Connection {
    server: Arc<Server>,
    client: Arc<Client>,
}

/// Gathers every fault, and every file that was read.
struct Preparer<'a> {
    stays: bool,
    folder: PathBuf,
    state_dir: StateDir,
    /// Where the git caches are.
    caches: StateDir,
    services: &'a Arc<Services>,
    earlier: Option<&'a ResolvedConfig>,
    credentials: BTreeMap<Source, Secret>,
    files: Vec<PathBuf>,
    faults: Vec<Diagnostic>,
}

impl ResolvedConfig {
    /// What has not changed since `earlier` is shared with it, connections and caches included. `stays`: it is not
    /// for one pass alone, so following the servers' changes is of use.
    pub fn new(
        source: &ConfigSource,
        config: Config,
        services: &Arc<Services>,
        earlier: Option<&Self>,
        stays: bool,
    ) -> Result<Self, SetupError> {
        let caches = source.state_dir(&config)?;
        Self::caching_in(caches, source, config, services, earlier, stays)
    }

    /// For looking at a configuration beside a daemon that may be running on it: all that is written goes to `scratch`.
    pub fn rehearsal(
        source: &ConfigSource,
        config: Config,
        services: &Arc<Services>,
        scratch: &StateDir,
    ) -> Result<Self, SetupError> {
        Self::caching_in(StateDir(scratch.0.clone()), source, config, services, None, false)
    }

    fn caching_in(
        caches: StateDir,
        source: &ConfigSource,
        config: Config,
        services: &Arc<Services>,
        earlier: Option<&Self>,
        stays: bool,
    ) -> Result<Self, SetupError> {
        let (folder, state_dir) = (source.folder(), source.state_dir(&config)?);
        let mut preparer = Preparer {
            stays,
            folder,
            state_dir,
            caches,
            services,
            earlier,
            credentials: BTreeMap::new(),
            files: Vec::new(),
            faults: Vec::new(),
        };
        if let ConfigSource::File(path) = source {
            preparer.files.extend(std::path::absolute(path));
        }
        let stores = preparer.stores(&config);
        let own = Arc::new(preparer.own_secrets(&config));
        let repositories = config
            .repositories
            .iter()
            .map(|(name, repository)| (name.clone(), Arc::new(preparer.repository(name, repository, &own))))
            .collect();
        let mut resolved = Self {
            config: config.clone(),
            repositories,
            targets: BTreeMap::new(),
            reporting: preparer.reporting(&config),
            stores,
            viewer_token: preparer.credential(config.status_page.as_ref().and_then(|page| page.token.as_ref())),
            files: Vec::new(),
        };
        let mut connections = BTreeMap::new();
        for (name, server) in config.servers.iter() {
            connections.extend(preparer.connection(name, server, &connections)?.map(|made| (name.clone(), made)));
        }
        for (name, target) in config.targets.iter() {
            let connection = connections.get(&target.server.value).cloned();
            let target = connection.and_then(|connection| preparer.target(name, target, &resolved, connection, &own));
            resolved.targets.extend(target.map(|target| (name.clone(), Arc::new(target))));
        }
        Faults::check(preparer.faults)?;
        Ok(Self { files: preparer.files, ..resolved })
    }
}

impl Preparer<'_> {
    fn credential(&self, source: Option<&Located<Source>>) -> Option<Secret> {
        self.credentials.get(&source?.value).cloned()
    }

    fn file(&mut self, path: PathBuf, origin: &Origin) -> Option<Vec<u8>> {
        let content = secret_stores::read_file(&path).map_err(|reason| self.faults.push(origin.says(reason))).ok();
        self.files.push(path);
        content
    }

    fn repository(
        &mut self,
        name: &ConfigName,
        repository: &Located<config::Repository>,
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
        let unchanged = earlier.filter(|earlier| earlier.remote == remote);
        let source = match (&remote, unchanged) {
            (Some(_), Some(unchanged)) => unchanged.source.clone(),
            (Some(remote), None) => {
                ManifestSource::Git(Arc::new(Mirror::new(self.caches.git_cache(name), remote.clone())))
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
            webhook_secret: self.credential(repository.webhook_secret.as_ref()),
            remote,
        }
    }

    /// One for each address and token, however many names it has.
    fn connection(
        &mut self,
        name: &ConfigName,
        given: &Located<config::Server>,
        made: &BTreeMap<ConfigName, Connection>,
    ) -> Result<Option<Connection>, StoreError> {
        let authorities = given.ca_file.as_ref().and_then(|path| self.file(path.under(&self.folder), &path.origin));
        let Some(token) = self.credential(Some(&given.token)) else { return Ok(None) };
        let (server, endpoint) =
            (self.services.servers.get((&given.url).into()), Endpoint { url: given.url.clone(), token, authorities });
        let namesake = made.values().map(|made| &made.client).find(|client| client.endpoint == endpoint);
        if let Some(client) = namesake.cloned().or_else(|| server.client(name, &endpoint)) {
            return Ok(Some(Connection { server, client }));
        }

        let (services, label, is_refused) =
            (self.services.clone(), name.clone(), self.services.store.is_refused(&endpoint).wait()?);
        match Client::new(endpoint, move |result, took| services.metrics.requested(&label, result, took)) {
            Ok(client) => {
                client.set_token_refused(is_refused);
                Ok(Some(Connection { client: server.add_client(name, client.noticing_silence(self.stays)), server }))
            }
            Err(reason) => {
                self.faults.push(given.origin.says(reason));
                Ok(None)
            }
        }
    }

    fn target(
        &mut self,
        name: &ConfigName,
        target: &config::Target,
        resolved: &ResolvedConfig,
        Connection { server, client }: Connection,
        own: &Arc<OwnSecrets>,
    ) -> Option<ResolvedTarget> {
        let (config, repository) = (&resolved.config, resolved.repositories.get(&target.repository.value)?);
        let (reference, origin) = match &repository.remote {
            Some(remote) => (target.reference().to_string(), format!("{} {}", remote.url, target.reference())),
            None => ("directory".into(), String::new()),
        };
        let others = || config.targets.iter().filter(|(other, _)| *other != name);
        let is_neighbour = |other: &config::Target| {
            config.servers.get(&other.server.value).is_some_and(|theirs| theirs.url == client.endpoint.url)
        };
        let followers = others().filter_map(|(follower, other)| {
            let after = other.after.as_ref().filter(|after| after.target == *name)?;
            Some(Follower { name: follower.clone(), soak: after.r#for.0 })
        });
        let mut fresh = ResolvedTarget {
            identity: Identity {
                name: name.clone(),
                repository: target.repository.value.clone(),
                reference,
                server: target.server.value.clone(),
                apply: target.apply(),
                heal: target.heal(),
            },
            generation: 0,
            config: target.clone(),
            source: repository.source.clone(),
            origin,
            fetches: repository.fetches.clone(),
            trusted_keys: target.signed_by.as_ref().map(|files| self.trusted_keys(files)),
            grant: self.grant(target, resolved, own),
            follows: target.follow() && self.stays,
            neighbours: others().filter(|(_, other)| is_neighbour(other)).map(|(name, _)| name.clone()).collect(),
            followers: followers.collect(),
            server,
            client,
        };
        if let Some(earlier) = self.earlier.and_then(|earlier| earlier.targets.get(name)) {
            fresh.generation = earlier.generation + u64::from(!fresh.is_as(earlier));
        }
        Some(fresh)
    }

    /// After a fault, trusts no key.
    fn trusted_keys(&mut self, paths: &[Located<config::HostPath>]) -> TrustedKeys {
        let read = |path: &Located<config::HostPath>| {
            let full = path.under(&self.folder);
            Some((full.display().to_string(), self.file(full, &path.origin)?))
        };
        let files: Option<Vec<_>> = paths.iter().map(read).collect();
        let parsed = files.zip(paths.first()).and_then(|(files, first)| {
            TrustedKeys::parse(&files).map_err(|reason| self.faults.push(first.origin.says(reason))).ok()
        });
        parsed.unwrap_or_default()
    }
}
