//! A target with its repository, its server, its keys and the targets that it affects.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::connection::Connection;
use super::{Preparer, ResolvedConfig};
use crate::adapters::git::TrustedKeys;
use crate::adapters::secret_stores::OwnSecrets;
use crate::config::{self, Placed};
use crate::documents::yaml::Located;
use crate::model::names::ConfigName;
use crate::policy::target::Identity;
use crate::reconcile::{Follower, ResolvedTarget};

impl Preparer<'_> {
    pub(super) fn target(
        &mut self,
        name: &ConfigName,
        placed: &BTreeMap<ConfigName, Placed>,
        resolved: &ResolvedConfig,
        Connection { server, client }: Connection,
        own: &Arc<OwnSecrets>,
    ) -> Option<ResolvedTarget> {
        let Placed { server: server_name, group, settings: target } = placed.get(name)?;
        let (config, repository) = (&resolved.config, resolved.repositories.get(&target.repository.value)?);
        let (reference, origin) = match &repository.remote {
            Some(remote) => (target.reference().to_string(), format!("{} {}", remote.url, target.reference())),
            None => ("directory".into(), String::new()),
        };
        let others = || placed.iter().filter(|(other, _)| *other != name);
        let is_neighbour =
            |other: &Placed| config.servers.get(&other.server).is_some_and(|theirs| theirs.url == client.endpoint.url);
        let followers = config.targets.iter().filter_map(|(follower, other)| {
            let after = other.after().iter().find(|after| after.target.value == *name)?;
            Some(Follower { name: follower.clone(), soak: after.r#for.0 })
        });
        let mut fresh = ResolvedTarget {
            identity: Identity {
                name: name.clone(),
                repository: target.repository.value.clone(),
                reference,
                server: server_name.clone(),
                group: group.clone(),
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
            prometheus: resolved
                .prometheus
                .as_ref()
                .filter(|_| !target.queries().is_empty())
                .map(|link| link.client.clone()),
            follows: target.follow() && self.stays,
            neighbours: others().filter(|(_, other)| is_neighbour(other)).map(|(name, _)| name.clone()).collect(),
            followers: followers.collect(),
            group: group.as_ref().and_then(|group| resolved.groups.get(group)).cloned(),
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
