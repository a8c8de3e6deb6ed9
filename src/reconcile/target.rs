use std::sync::Arc;
use std::time::Duration;

use super::neighbours::Neighbours;
use super::{Fetches, ManifestSource, Server, Services};
use crate::adapters::git::TrustedKeys;
use crate::adapters::noust::Client;
use crate::adapters::prometheus::Prometheus;
use crate::adapters::secret_stores::Grant;
use crate::adapters::store::Store;
use crate::config;
use crate::documents::compose::{Choices, paths};
use crate::model::diagnostic::Faults;
use crate::model::names::ConfigName;
use crate::plan::{Desired, Ownership, SourceMark};
use crate::policy::gates::{Policy, PruneMode};
use crate::policy::rollout::Group;
use crate::policy::target::{Heir, Identity, Source, TargetState};

/// A target's configuration with all that it names, ready for use.
pub struct ResolvedTarget {
    pub identity: Identity,
    /// Rises with each reload that changes what the target may do.
    pub generation: u64,
    pub config: config::Target,
    pub source: ManifestSource,
    /// The repository and the reference, as one text.
    pub origin: String,
    pub fetches: Arc<Fetches>,
    pub trusted_keys: Option<TrustedKeys>,
    pub grant: Grant,
    /// For its `queries`.
    pub prometheus: Option<Arc<Prometheus>>,
    pub server: Arc<Server>,
    pub client: Arc<Client>,
    /// Whether the server's feeds of changes are followed.
    pub follows: bool,
    /// The other targets on its server.
    pub neighbours: Vec<ConfigName>,
    pub followers: Vec<Follower>,
    /// Of which it is a member.
    pub group: Option<Arc<Group>>,
}

/// A target or a group that comes `after` another.
pub struct Follower {
    pub name: ConfigName,
    /// For how long it wants a commit proved.
    pub soak: Duration,
}

impl ResolvedTarget {
    pub fn choices(&self) -> Choices {
        self.config.choices(&self.identity.name)
    }

    /// Its group, if that tells it which commit to take.
    pub fn directed_by(&self) -> Option<&Group> {
        self.group.as_deref().filter(|group| group.applies)
    }

    /// The times for which others want a commit proved here. With `has_turn`, its group's next wave is one of them.
    pub fn soaks(&self, has_turn: bool) -> Vec<Duration> {
        let of_group = self
            .directed_by()
            .into_iter()
            .flat_map(|group| group.followers.iter().map(|(_, soak)| *soak).chain(has_turn.then(|| group.pace.soak())));
        self.followers.iter().map(|follower| follower.soak).chain(of_group).collect()
    }

    pub fn manifest_source(&self) -> Source {
        Source {
            origin: self.origin.clone(),
            path: paths::join("", self.config.path()),
            environment: self.choices().environment,
        }
    }

    pub fn as_heir(&self) -> Heir {
        Heir { name: self.identity.name.clone(), server: self.server.id.clone(), source: self.manifest_source() }
    }

    /// As its next plan is to see it.
    pub fn ownership(&self, state: &TargetState, services: &Services) -> Ownership {
        Ownership {
            removes: self.config.prune() != PruneMode::Never,
            only_reports: !self.config.applies(),
            source: self.source_mark(state, &services.store),
            scope: self.config.scope.clone(),
            yielded: state.claim.yielded.keys().cloned().collect(),
            neighbours: Neighbours::of(self, services).for_planning(),
            whole: None,
        }
    }

    fn source_mark(&self, state: &TargetState, store: &Store) -> SourceMark {
        let (Source { origin, path, environment }, mut hash) = (self.manifest_source(), store.key.start());
        hash.add(&self.identity.name)
            .add(&self.identity.repository)
            .add(&origin)
            .add(&path)
            .add(&environment.unwrap_or_default());
        hash.add(&store.incarnation).add(&state.absences.to_string());
        if let ManifestSource::Directory(folder, _) = &self.source {
            hash.add(&folder.to_string_lossy());
        }
        self.config.vars.iter().for_each(|(name, given)| _ = hash.add(name).add(given.text.expose()));
        SourceMark(hash.short())
    }

    /// Refuses a manifest that names anything outside its scope.
    pub fn check_scope(&self, desired: &Desired) -> Result<(), Faults> {
        self.config.scope.as_ref().map_or(Ok(()), |scope| scope.check(desired))
    }

    pub fn policy(&self) -> Policy<'_> {
        let config = &self.config;
        Policy {
            mode: config.apply(),
            prune: config.prune(),
            prune_limit: config.prune_limit(),
            fence: config.fence.as_deref(),
            windows: config.windows.as_deref(),
            consents_to_commands: config.consents_to_commands(),
            keeps_going: config.keep_going(),
            retry: config.retry(),
        }
    }

    /// Whether a plan that was made by `earlier` may still be carried out.
    pub fn is_as(&self, earlier: &Self) -> bool {
        (&self.config, &self.origin, &self.trusted_keys) == (&earlier.config, &earlier.origin, &earlier.trusted_keys)
            && self.source.is_same(&earlier.source)
            && Arc::ptr_eq(&self.client, &earlier.client)
            && self.prometheus.as_ref().map(Arc::as_ptr) == earlier.prometheus.as_ref().map(Arc::as_ptr)
    }
}
