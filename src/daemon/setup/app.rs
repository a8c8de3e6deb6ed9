//! The GitHub App of each repository that has one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Preparer;
use crate::adapters::forge::{App, AppKey};
use crate::adapters::sign_in::SignIn;
use crate::config::{Config, Repository};
use crate::documents::yaml::Located;
use crate::model::names::ConfigName;
use crate::model::secret::Secret;

/// By repository.
pub type Apps = BTreeMap<ConfigName, AppLink>;

pub struct AppLink {
    pub sign_in: Arc<SignIn>,
    /// What `private_key` and `ca_file` hold.
    made_from: (Secret, Option<Vec<u8>>),
}

impl Preparer<'_> {
    pub(super) fn apps(&mut self, config: &Config) -> Apps {
        let repositories = config.repositories.iter();
        repositories.filter_map(|(name, repository)| Some((name.clone(), self.app(name, repository)?))).collect()
    }

    /// One that has not changed keeps its token.
    fn app(&mut self, name: &ConfigName, repository: &Located<Repository>) -> Option<AppLink> {
        let settings = repository.github_app.as_ref()?;
        let made_from = (self.credential(Some(&settings.private_key))?, self.authorities(repository));
        if let Some(earlier) = self.earlier
            && earlier.config.repositories.get(name).is_some_and(|earlier| earlier.has_same_app_as(repository))
            && let Some(unchanged) = earlier.apps.get(name).filter(|earlier| earlier.made_from == made_from)
        {
            return Some(AppLink { sign_in: unchanged.sign_in.clone(), made_from });
        }
        let (key, authorities) = &made_from;
        let key = AppKey::parse(key).map_err(|reason| settings.private_key.origin.says(reason));
        let app = key.and_then(|key| {
            App::new(repository, key, authorities.as_deref()).map_err(|reason| settings.origin.says(reason))
        });
        let app = app.map_err(|fault| self.faults.push(fault)).ok()?;
        Some(AppLink { sign_in: SignIn::new(app), made_from })
    }
}
