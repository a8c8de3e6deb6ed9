//! From a configuration to things that are ready for use. All that can be wrong with it shows here. It blocks.

mod admission;
mod app;
mod connection;
mod credentials;
mod prometheus;
mod reporting;
mod repository;
mod store;
mod target;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use admission::{Admission, Operator};
pub use reporting::Reporting;
pub use repository::{Repository, Tips};
pub use store::shared_store;

use super::ConfigSource;
use crate::adapters::secret_stores;
use crate::adapters::store::{StateDir, StoreError};
use crate::config::{Config, Essence};
use crate::documents::manifest::Source;
use crate::documents::yaml::Located;
use crate::model::diagnostic::{Diagnostic, Faults, Origin};
use crate::model::names::ConfigName;
use crate::model::secret::Secret;
use crate::policy::rollout::Group;
use crate::reconcile::{ResolvedTarget, Services};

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
    pub essence: Essence,
    pub repositories: BTreeMap<ConfigName, Arc<Repository>>,
    pub targets: BTreeMap<ConfigName, Arc<ResolvedTarget>>,
    pub groups: BTreeMap<ConfigName, Arc<Group>>,
    pub reporting: Reporting,
    apps: app::Apps,
    prometheus: Option<prometheus::PrometheusLink>,
    pub admission: Arc<Admission>,
    pub stores: credentials::Stores,
    /// What the secrets of `store` hold.
    pub store_secrets: Vec<Option<Secret>>,
    /// A change to one of these calls for a reload.
    pub files: Vec<PathBuf>,
}

/// Gathers every fault, and every file that was read. Secrets and files can be read without services.
struct Preparer<'a, S = &'a Arc<Services>> {
    stays: bool,
    folder: PathBuf,
    state_dir: StateDir,
    /// Where the git caches are.
    caches: StateDir,
    services: S,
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
        (config, essence): (Config, Essence),
        services: &Arc<Services>,
        earlier: Option<&Self>,
        stays: bool,
    ) -> Result<Self, SetupError> {
        let caches = source.state_dir(&config)?;
        Ok(Self { essence, ..Self::caching_in(caches, source, config, services, earlier, stays)? })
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
        let stores = preparer.stores(&config, config.credentials());
        let apps = preparer.apps(&config);
        let own = Arc::new(preparer.own_secrets(&config, &apps));
        let repositories = config
            .repositories
            .iter()
            .map(|(name, repository)| {
                (name.clone(), Arc::new(preparer.repository(name, repository, apps.get(name), &own)))
            })
            .collect();
        let of_the_store = config.store.iter().flat_map(|store| store.credentials());
        let mut resolved = Self {
            config: config.clone(),
            essence: Essence::default(),
            repositories,
            targets: BTreeMap::new(),
            groups: config.groups().map(|group| (group.name.clone(), Arc::new(group))).collect(),
            reporting: preparer.reporting(&config, &apps),
            apps,
            prometheus: preparer.prometheus(&config),
            stores,
            store_secrets: of_the_store.map(|source| preparer.credential(Some(source))).collect(),
            admission: Arc::default(),
            files: Vec::new(),
        };
        let mut connections = BTreeMap::new();
        for (name, server) in config.servers.iter() {
            connections.extend(preparer.connection(name, server, &connections)?.map(|made| (name.clone(), made)));
        }
        let placed = config.placed();
        for (name, target) in &placed {
            let connection = connections.get(&target.server).cloned();
            let target = connection.and_then(|connection| preparer.target(name, &placed, &resolved, connection, &own));
            resolved.targets.extend(target.map(|target| (name.clone(), Arc::new(target))));
        }
        resolved.admission = Arc::new(preparer.admission(&resolved));
        Faults::check(preparer.faults)?;
        Ok(Self { files: preparer.files, ..resolved })
    }
}

impl<S> Preparer<'_, S> {
    fn credential(&self, source: Option<&Located<Source>>) -> Option<Secret> {
        self.credentials.get(&source?.value).cloned()
    }

    fn file(&mut self, path: PathBuf, origin: &Origin) -> Option<Vec<u8>> {
        let content = secret_stores::read_file(&path).map_err(|reason| self.faults.push(origin.says(reason))).ok();
        self.files.push(path);
        content
    }
}
