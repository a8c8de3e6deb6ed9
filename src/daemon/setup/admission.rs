//! Viewers and operators, with their tokens and with the targets that their patterns stand for.

use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;

use super::{Preparer, ResolvedConfig};
use crate::config::{self, StatusPage, TrustedProxy};
use crate::documents::yaml::{Located, Text};
use crate::model::names::{ConfigName, matches_any};
use crate::model::secret::Secret;
use crate::policy::rights::Role;

/// With the limit on failures, that is out of a guesser's reach.
const SHORTEST_TOKEN: usize = 16;

/// Who is let in over HTTP.
#[derive(Default)]
pub struct Admission {
    pub page: StatusPage,
    pub viewer_token: Option<Secret>,
    pub operators: Vec<Operator>,
    pub proxy: Option<TrustedProxy>,
}

pub struct Operator {
    pub name: ConfigName,
    pub token: Option<Secret>,
    pub settings: config::Operator,
    pub role: Arc<Role>,
}

impl Preparer<'_> {
    pub(super) fn admission(&mut self, resolved: &ResolvedConfig) -> Admission {
        let config = &resolved.config;
        let page = config.status_page.clone().unwrap_or_default();
        let viewer_token = self.credential(page.token.as_ref());
        let mut taken = BTreeSet::from_iter(viewer_token.clone());
        let mut operators = Vec::new();
        for (name, settings) in config.operators.iter() {
            let token = self.credential(settings.token.as_ref());
            if let Some((token, source)) = token.as_ref().zip(settings.token.as_ref()) {
                if token.expose().len() < SHORTEST_TOKEN {
                    let fault =
                        format!("is shorter than {SHORTEST_TOKEN} characters: `openssl rand -hex 24` makes one");
                    self.faults.push(source.origin.says(fault));
                } else if !taken.insert(token.clone()) {
                    self.faults
                        .push(source.origin.says("is also another operator's, or the viewers': give each its own"));
                }
            }
            let targets = settings
                .targets
                .as_ref()
                .map(|patterns| patterns.iter().flat_map(|pattern| self.matching(pattern, resolved)).collect());
            let role = Arc::new(Role { targets, may: settings.may.iter().copied().collect() });
            operators.push(Operator { name: name.clone(), token, settings: settings.value.clone(), role });
        }
        Admission { page, viewer_token, operators, proxy: config.trusted_proxy.clone() }
    }

    /// A group stands for its members too.
    fn matching(&mut self, pattern: &Located<Text>, resolved: &ResolvedConfig) -> Vec<ConfigName> {
        let fits = |name: &ConfigName| matches_any(slice::from_ref(&pattern.value), name);
        let identities = resolved.targets.values().map(|target| &target.identity);
        let members = identities.filter(|one| one.group.as_ref().is_some_and(|group| fits(group) || fits(&one.name)));
        let declared = resolved.config.targets.keys().filter(|name| fits(name));
        let found: Vec<_> = declared.chain(members.map(|member| &member.name)).cloned().collect();
        if found.is_empty() && self.faults.is_empty() {
            self.faults.push(pattern.origin.says("matches none of `targets`: correct it, or remove it"));
        }
        found
    }
}
