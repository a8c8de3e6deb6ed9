use crate::documents::yaml::{Text, record};
use crate::model::names::{Engine, EngineVersion, Id, Slug, VariableName};

record! {
    pub struct Database {
        /// postgresql, mysql, redis, mongodb or clickhouse, installed on the server. Not with `shared`.
        engine: Engine,
        /// Its name; derived from the domain by default.
        name: Option<Text>,
        /// The variable that gets its URL: DATABASE_URL by default, REDIS_URL for Redis.
        env_var: Option<VariableName>,
        /// What `${resources.ID.outputs.…}` calls it.
        id: Option<Id>,
        /// Which of the server's engines it is made on.
        params: Option<Params>,
        /// In place of engine, name and params: one of the manifest's `shared` databases.
        shared: Option<Id>,
    }
}

record! {
    pub struct SharedDatabase {
        /// postgresql, mysql, redis, mongodb or clickhouse, installed on the server.
        engine: Engine,
        /// Its name.
        name: Text,
        /// Which of the server's engines it is made on.
        params: Option<Params>,
    }
}

record! {
    pub struct Params {
        /// The version that the engine must have, such as 17.
        version: Option<EngineVersion>,
        /// An instance that Noust runs beside the host's own engine.
        instance: Option<Slug>,
    }
}

impl Database {
    /// The variable that a new link writes.
    pub fn variable(&self) -> VariableName {
        self.env_var.clone().unwrap_or_else(|| self.engine.default_variable())
    }

    pub fn version(&self) -> Option<&EngineVersion> {
        self.params.as_ref()?.version.as_ref()
    }

    /// The server lists an instance as an engine of its own.
    pub(super) fn settle_engine(&mut self) {
        if let Some(instance) = self.params.as_ref().and_then(|params| params.instance.as_ref()) {
            self.engine = self.engine.of_instance(instance);
        }
    }
}
