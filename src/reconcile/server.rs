//! One Noust server, however many names, tokens and targets it has in the configuration.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::adapters::noust::{Client, Endpoint, Feeds};
use crate::model::names::{ConfigName, ServerId};

pub struct Server {
    pub id: ServerId,
    pub feeds: Feeds,
    writer: Arc<tokio::sync::Mutex<()>>,
    /// Each with the name that its requests are counted under.
    clients: Mutex<Vec<(ConfigName, Weak<Client>)>>,
}

/// Held by the one target that is writing to a server.
pub struct WriterLock {
    server: ServerId,
    _guard: OwnedMutexGuard<()>,
}

/// Those that are in use, by the configuration or by a pass that a reload has overtaken.
#[derive(Default)]
pub struct Servers(Mutex<BTreeMap<ServerId, Weak<Server>>>);

impl Servers {
    pub fn get(&self, id: ServerId) -> Arc<Server> {
        let mut known = self.0.lock();
        known.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (feeds, writer, clients) = Default::default();
            let server = Arc::new(Server { id: id.clone(), feeds, writer, clients });
            known.retain(|_, server| server.strong_count() > 0);
            known.insert(id, Arc::downgrade(&server));
            server
        })
    }
}

impl Server {
    /// One for each token, which shares its allowance of requests and its fate among all who use it.
    pub fn client(&self, name: &ConfigName, endpoint: &Endpoint) -> Option<Arc<Client>> {
        let clients = self.clients.lock();
        let named = clients.iter().filter(|(other, _)| other == name);
        named.filter_map(|(_, client)| client.upgrade()).find(|client| client.endpoint == *endpoint)
    }

    pub fn add_client(&self, name: &ConfigName, client: Client) -> Arc<Client> {
        let (client, mut clients) = (Arc::new(client), self.clients.lock());
        clients.retain(|(_, client)| client.strong_count() > 0);
        clients.push((name.clone(), Arc::downgrade(&client)));
        client
    }

    pub fn try_lock(&self) -> Option<WriterLock> {
        Some(WriterLock { server: self.id.clone(), _guard: self.writer.clone().try_lock_owned().ok()? })
    }

    pub async fn lock(&self) -> WriterLock {
        WriterLock { server: self.id.clone(), _guard: self.writer.clone().lock_owned().await }
    }
}

impl WriterLock {
    pub fn is_of(&self, server: &Server) -> bool {
        self.server == server.id
    }
}
