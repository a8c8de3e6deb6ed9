//! A server with the client of one token.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Preparer;
use crate::adapters::noust::{Client, Endpoint};
use crate::adapters::store::StoreError;
use crate::config;
use crate::documents::yaml::Located;
use crate::model::names::ConfigName;
use crate::reconcile::Server;

#[derive(Clone)]
pub(super) struct Connection {
    pub server: Arc<Server>,
    pub client: Arc<Client>,
}

impl Preparer<'_> {
    /// One for each address and token, however many names it has.
    pub(super) fn connection(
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
}
