//! Database engines and what they hold. An application's links to them are in `applications::links`.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use serde_json::json;

use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /databases/engines", "databases.read", engines),
    Route::new("GET /databases/databases", "databases.read", list),
    Route::new("POST /databases/users/{engine}/{user}/password/reveal", "secrets.reveal", reveal_password).sudo(),
    Route::new("GET /databases/servers", "databases.read", servers).newer(),
];

/// An engine that is installed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Engine {
    PostgreSql,
    /// A second PostgreSQL, which is there only once it is the default.
    Instance,
    Redis,
}

impl Engine {
    pub fn parse(name: &str) -> Result<Self, Refusal> {
        let problem = match name.to_lowercase().as_str() {
            "postgresql" | "postgres" | "pg" | "pgsql" => return Ok(Self::PostgreSql),
            "postgresql@pg17" => return Ok(Self::Instance),
            "redis" | "redis-server" | "valkey" | "valkey-server" => return Ok(Self::Redis),
            "mysql" | "mariadb" | "maria" | "mongodb" | "mongo" | "mongod" | "clickhouse" | "ch" | "click-house" => {
                "is not installed"
            }
            _ => "is unknown",
        };
        Err(Refusal::new(500, "databaseengineerror", format!("The database engine {name} {problem}")))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::PostgreSql => "postgresql",
            Self::Instance => "postgresql@pg17",
            Self::Redis => "redis",
        }
    }

    pub fn port(self) -> u16 {
        match self {
            Self::PostgreSql => 5432,
            Self::Instance => 5433,
            Self::Redis => 6379,
        }
    }

    pub fn usual_variable(self) -> &'static str {
        match self {
            Self::PostgreSql | Self::Instance => "DATABASE_URL",
            Self::Redis => "REDIS_URL",
        }
    }
}

/// Databases and their users outlive the applications that they were made for.
#[derive(Default)]
pub struct Databases {
    existing: BTreeSet<(Engine, String)>,
    passwords: BTreeMap<String, String>,
    pub is_instance_the_default: bool,
}

impl Databases {
    /// Where a database goes that is asked for on this engine.
    pub fn engine(&self, name: &str) -> Result<Engine, Refusal> {
        Ok(match Engine::parse(name)? {
            Engine::PostgreSql if self.is_instance_the_default => Engine::Instance,
            named => named,
        })
    }

    pub fn existing(&self) -> impl Iterator<Item = &(Engine, String)> {
        self.existing.iter()
    }

    pub fn exists(&self, engine: Engine, name: &str) -> bool {
        self.existing.contains(&(engine, name.to_owned()))
    }

    pub fn ensure(&mut self, engine: Engine, name: &str) {
        self.existing.insert((engine, name.to_owned()));
    }

    /// Whether there was such a database.
    pub fn destroy(&mut self, engine: &str, name: &str) -> bool {
        Engine::parse(engine).is_ok_and(|engine| self.existing.remove(&(engine, name.to_owned())))
    }

    /// The user's password, which is chosen once.
    pub fn password(&mut self, user: &str) -> &str {
        self.passwords
            .entry(user.to_owned())
            .or_insert_with(|| iter::repeat_with(fastrand::alphanumeric).take(32).collect())
    }
}

fn engines(server: &mut Server, _: &Call) -> Outcome {
    let engines = [("mongodb", 27017), ("mysql", 3306), ("postgresql", 5432), ("redis", 6379)].map(|(name, port)| {
        let installed = Engine::parse(name).is_ok();
        json!({ "name": name, "engine_type": name, "installed": installed, "running": installed, "version": (name == "postgresql").then_some("15.14"), "port": port })
    });
    let instance = json!({ "name": Engine::Instance.name(), "installed": true, "running": true, "version": "17.2" });
    let engines = engines.into_iter().chain(server.databases.is_instance_the_default.then_some(instance));
    Reply::ok(json!({ "engines": engines.collect::<Vec<_>>() }))
}

fn servers(server: &mut Server, _: &Call) -> Outcome {
    let defaults = [server.databases.engine("postgresql")?, Engine::Redis];
    Reply::ok(json!({ "servers": defaults.map(|engine| json!({ "key": engine.name(), "default": true })) }))
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let databases = server.databases.existing().filter_map(|(engine, name)| {
        let users = server.applications.values().filter(|user| user.links.iter().any(|link| link.is_to(*engine, name)));
        let apps: Vec<_> = users.map(|application| &application.domain).collect();
        let team = apps.first().and_then(|domain| server.team_of(domain));
        let database =
            json!({ "name": name, "engine": engine.name(), "app": apps.first(), "apps": apps, "team": team });
        call.caller.sees(team).then_some(database)
    });
    let databases: Vec<_> = databases.collect();
    Reply::ok(json!({ "databases": databases, "total": databases.len(), "problems": [] }))
}

fn reveal_password(server: &mut Server, call: &Call) -> Outcome {
    Engine::parse(call.parameter("engine"))?;
    let user = call.parameter("user");
    let password = server
        .databases
        .passwords
        .get(user)
        .ok_or_else(|| Refusal::new(500, "databaseusererror", format!("No password is kept for {user}")))?;
    Reply::ok(json!({ "username": user, "password": password }))
}
