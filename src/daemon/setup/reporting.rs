//! Forges and the receivers of notifications, ready for use.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Preparer;
use super::app::{AppLink, Apps};
use crate::adapters::chat::{Channel, Credentials};
use crate::adapters::forge::{Credential, Forge};
use crate::config::{Config, Receiver, Repository};
use crate::daemon::reporting::{Queue, Recipient};
use crate::documents::yaml::Located;
use crate::model::names::ConfigName;

pub struct Reporting {
    /// By repository.
    pub forges: BTreeMap<ConfigName, Arc<Forge>>,
    pub recipients: BTreeMap<ConfigName, Arc<Recipient>>,
}

impl Preparer<'_> {
    pub(super) fn reporting(&mut self, config: &Config, apps: &Apps) -> Reporting {
        let mut reporting = Reporting { forges: BTreeMap::new(), recipients: BTreeMap::new() };
        for (name, repository) in config.repositories.iter() {
            let forge = self.forge(name, repository, apps.get(name));
            reporting.forges.extend(forge.map(|forge| (name.clone(), Arc::new(forge))));
        }
        for (name, receiver) in config.notifications.iter() {
            reporting.recipients.extend(self.recipient(name, receiver).map(|one| (name.clone(), Arc::new(one))));
        }
        reporting
    }

    fn forge(&mut self, name: &ConfigName, repository: &Located<Repository>, app: Option<&AppLink>) -> Option<Forge> {
        let settings = repository.forge.as_ref()?;
        let credential = match repository.forge_token() {
            Some(token) => Credential::Token(self.credential(Some(token))?),
            None => Credential::App(app?.sign_in.clone()),
        };
        let authorities = self.authorities(repository);
        let (services, name) = (self.services.clone(), name.clone());
        let count = move |succeeded| services.metrics.reporting.requested(&name, succeeded);
        Forge::new(repository, credential, authorities.as_deref(), count)
            .map_err(|reason| self.faults.push(settings.origin.says(reason)))
            .ok()
    }

    fn recipient(&mut self, name: &ConfigName, receiver: &Located<Receiver>) -> Option<Recipient> {
        let secret = |source: &Option<_>| match source {
            // One that could not be read has its fault already.
            Some(source) => self.credential(Some(source)).map(Some),
            None => Some(None),
        };
        let credentials = Credentials {
            url: self.credential(Some(&receiver.url))?,
            token: secret(&receiver.token)?,
            signing_secret: secret(&receiver.secret)?,
            authorities: receiver.ca_file.as_ref().and_then(|path| self.file(path.under(&self.folder), &path.origin)),
        };
        let channel = Channel::new(receiver.kind, &credentials);
        let channel = channel.map_err(|reason| self.faults.push(receiver.origin.says(reason))).ok()?;
        let queue = match self.earlier.and_then(|earlier| earlier.reporting.recipients.get(name)) {
            Some(earlier) => earlier.queue.clone(),
            None => Arc::new(Queue::open(name.clone(), self.services.clone())),
        };
        Some(Recipient { settings: receiver.value.clone(), channel, queue })
    }
}
