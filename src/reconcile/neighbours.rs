//! The other targets of a server. Nothing is removed without knowing what each of them names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::{ResolvedTarget, Services, TargetCell};
use crate::model::names::{ConfigName, ResourceId};
use crate::plan::Neighbour;
use crate::policy::target::{Claim, Description, ProblemKind, Trigger};

/// After that, the removal is held and the pass goes on.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Neighbours(Vec<Arc<TargetCell>>);

impl Neighbours {
    pub fn of(target: &ResolvedTarget, services: &Services) -> Self {
        Self(target.neighbours.iter().filter_map(|name| services.registry.cell(name)).collect())
    }

    pub fn cells(&self) -> impl Iterator<Item = &Arc<TargetCell>> {
        self.0.iter()
    }

    /// Of those that apply.
    pub fn descriptions(&self) -> Vec<(ConfigName, Description)> {
        let applying = self.cells().filter(|cell| cell.target().config.applies());
        applying.map(|cell| (cell.name.clone(), cell.description())).collect()
    }

    pub fn claim(&self, target: &ResolvedTarget, described: &[ResourceId]) -> Claim {
        if target.config.applies() { Claim::on(described, &self.descriptions()) } else { Claim::default() }
    }

    /// Whether another target's record of a resource passes to the target with this description. One that has been
    /// removed from the configuration passes on all that it has, and one that only reports has nothing to give.
    pub fn passing_to(&self, own: Description) -> impl Fn(&ConfigName, &ResourceId) -> bool + Send + 'static {
        let applying = BTreeMap::from_iter(self.descriptions());
        let configured: Vec<_> = self.cells().map(|cell| cell.name.clone()).collect();
        move |former, resource| {
            own.owns(resource)
                && applying.get(former).map_or(!configured.contains(former), |theirs| !theirs.has(resource))
        }
    }

    pub fn for_planning(&self) -> Vec<Neighbour> {
        let neighbour = |cell: &Arc<TargetCell>| {
            let (manifest, is_newest) = cell.manifest();
            let scope = cell.target().config.scope.clone();
            Neighbour { name: cell.name.clone(), manifest, is_unclear: !is_newest && !is_behind(cell), scope }
        };
        self.cells().map(neighbour).collect()
    }

    /// One that has still to read its newest commit, or is no longer as a plan took it to be.
    pub fn unsettled(&self, planned: &[Neighbour]) -> Option<ConfigName> {
        let as_planned = |now: &Neighbour| {
            let manifest = |neighbour: &Neighbour| neighbour.manifest.as_ref().map(Arc::as_ptr);
            planned
                .iter()
                .any(|then| (&then.name, manifest(then), then.is_unclear) == (&now.name, manifest(now), now.is_unclear))
        };
        let mut all = self.cells().zip(self.for_planning());
        all.find(|(cell, now)| is_behind(cell) || !as_planned(now)).map(|(_, now)| now.name)
    }

    /// Has each fetch its repository and read what came. What a commit takes from us, it may give to one of them.
    /// Gives one that has not done so in time.
    pub async fn catch_up(&self) -> Option<ConfigName> {
        let settle = async |cell: &Arc<TargetCell>| {
            cell.target().fetches.fetch_now(Trigger::Peer).await;
            let mut changes = cell.subscribe();
            while is_behind(cell) && changes.changed().await.is_ok() {}
        };
        let if_late = async |cell| timeout(PATIENCE, settle(cell)).await.err().map(|_| cell.name.clone());
        join_all(self.cells().map(if_late)).await.into_iter().flatten().next()
    }
}

/// It has not tried its newest commit yet, as against having failed on it.
fn is_behind(cell: &TargetCell) -> bool {
    let status = cell.status();
    !cell.manifest().1 && (status.is_overtaken() || status.state.has_problem(ProblemKind::Starting))
}
