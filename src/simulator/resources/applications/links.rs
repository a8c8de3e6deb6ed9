//! An application's links to its databases.

use serde::Deserialize;
use serde_json::{Value, json};

use super::variables::{self, Variable};
use crate::simulator::resources::databases::Engine;
use crate::simulator::resources::jobs::{self, Failure, Task};
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /apps/{domain}/databases", "databases.read", list),
    Route::new("POST /apps/{domain}/databases", "databases.write", create),
    Route::new("POST /apps/{domain}/databases/link", "databases.write", link),
    Route::new("DELETE /apps/{domain}/databases/{engine}/{name}", "databases.manage", unlink),
    Route::new("POST /apps/{domain}/databases/{engine}/{name}/url", "secrets.reveal", reveal_url).sudo(),
];

#[derive(Clone)]
pub struct Link {
    pub engine: Engine,
    pub database: String,
    username: String,
    /// Empty when the database was made for the application and linking it then failed.
    pub env_var: String,
    pub extra_vars: bool,
}

impl Link {
    pub fn is_to(&self, engine: Engine, database: &str) -> bool {
        self.engine == engine && self.database == database
    }

    fn url(&self, password: &str) -> String {
        let Self { engine, database, username, .. } = self;
        match engine {
            Engine::PostgreSql | Engine::Instance => {
                format!("postgresql://{username}:{password}@localhost:{}/{database}", engine.port())
            }
            Engine::Redis => format!("redis://localhost:{}/{database}", engine.port()),
        }
    }

    fn variables(&self, password: &str) -> Vec<(String, Variable)> {
        let extra = [
            ("DB_HOST", "localhost".to_owned()),
            ("DB_PORT", self.engine.port().to_string()),
            ("DB_NAME", self.database.clone()),
            ("DB_USER", self.username.clone()),
            ("DB_PASSWORD", password.to_owned()),
        ];
        let all = extra.into_iter().filter(|_| self.extra_vars).chain([(self.env_var.as_str(), self.url(password))]);
        all.map(|(name, value)| (name.to_owned(), Variable::marked_secret(value))).collect()
    }
}

/// A database as a request asks for it.
#[derive(Clone, Deserialize)]
pub struct Wish {
    engine: String,
    #[serde(alias = "database")]
    name: Option<String>,
    env_var: Option<String>,
    #[serde(default)]
    extra_vars: bool,
}

impl Wish {
    fn link(&self, server: &Server, domain: &str) -> Result<Link, Refusal> {
        let engine = server.databases.engine(&self.engine)?;
        let stem = domain.replace(['.', '-'], "_");
        let (usual_name, username) = match engine {
            Engine::PostgreSql | Engine::Instance => (format!("{stem}_db"), format!("{stem}_user")),
            Engine::Redis => ("0".to_owned(), "default".to_owned()),
        };
        Ok(Link {
            engine,
            database: self.name.clone().unwrap_or(usual_name),
            username,
            env_var: self.env_var.clone().unwrap_or_else(|| engine.usual_variable().to_owned()),
            extra_vars: self.extra_vars,
        })
    }

    /// Makes the database, unless it exists.
    pub fn provide(&self, server: &mut Server, domain: &str) -> Result<Link, Refusal> {
        let link = self.link(server, domain)?;
        let owner = server.applications.values().find(|other| {
            other.links.iter().any(|known| known.is_to(link.engine, &link.database) && known.username != link.username)
        });
        if let Some(owner) = owner {
            return Err(Refusal::new(
                500,
                "databaseerror",
                format!("{} already belongs to {}", link.database, owner.domain),
            ));
        }
        server.databases.ensure(link.engine, &link.database);
        Ok(link)
    }
}

/// The work of a database job.
#[derive(Clone)]
pub struct LinkChange {
    action: Action,
    restart: bool,
}

#[derive(Clone)]
enum Action {
    Create(Wish),
    Link(Wish),
    Unlink { engine: Engine, database: String, drop: bool },
}

impl LinkChange {
    pub fn make(&self, server: &mut Server, domain: &str) -> Result<(), Failure> {
        match &self.action {
            Action::Create(wish) => {
                let link = wish.provide(server, domain)?;
                // It is listed from here on, even if linking fails.
                let links = &mut server.application_mut(domain)?.links;
                if !links.iter().any(|known| known.is_to(link.engine, &link.database)) {
                    links.push(Link { env_var: String::new(), extra_vars: false, ..link });
                }
                attach(server, domain, wish)?;
            }
            Action::Link(wish) => attach(server, domain, wish)?,
            Action::Unlink { engine, database, drop } => {
                detach(server, domain, *engine, database)?;
                if *drop {
                    server.databases.destroy(engine.name(), database);
                }
            }
        }
        if self.restart {
            server.application_mut(domain)?.restart();
        }
        Ok(())
    }
}

/// Links an existing database and writes its variables.
pub fn attach(server: &mut Server, domain: &str, wish: &Wish) -> Result<(), Failure> {
    let mut link = wish.link(server, domain)?;
    // A later link signs in as the first.
    let mut links = server.applications.values().flat_map(|application| &application.links);
    if let Some(first) = links.find(|known| known.is_to(link.engine, &link.database)) {
        link.username.clone_from(&first.username);
    }
    if !server.databases.exists(link.engine, &link.database) {
        return Err(Failure(format!("There is no database {}", link.database)));
    }
    let is_this = |known: &Link| known.is_to(link.engine, &link.database);
    let links = &server.application(domain)?.links;
    if links.iter().any(|known| !is_this(known) && known.env_var == link.env_var) {
        return Err(Failure(format!("{} belongs to another database of {domain}", link.env_var)));
    }
    if links.iter().any(is_this) {
        detach(server, domain, link.engine, &link.database)?;
    }
    variables::expand_again(server, domain, |_, variable| variable.is_escaped());
    let variables = link.variables(server.databases.password(&link.username));
    let application = server.application_mut(domain)?;
    application.variables.extend(variables);
    application.links.push(link);
    Ok(())
}

fn detach(server: &mut Server, domain: &str, engine: Engine, database: &str) -> Result<(), Refusal> {
    let application = server.application_mut(domain)?;
    let link = application.links.extract_if(.., |link| link.is_to(engine, database)).next();
    for (name, _) in link.ok_or_else(|| not_linked(database))?.variables("") {
        application.variables.remove(&name);
    }
    Ok(())
}

fn not_linked(database: &str) -> Refusal {
    Refusal::new(500, "databaseerror", format!("The application has no link to {database}"))
}

fn list(server: &mut Server, call: &Call) -> Outcome {
    let domain = call.parameter("domain");
    let databases = server.application(domain)?.links.iter().map(|link| {
        json!({
            "domain": domain,
            "engine": link.engine.name(),
            "database": link.database,
            "username": link.username,
            "env_var": link.env_var,
            "extra_vars": link.extra_vars,
            "url": (!link.env_var.is_empty()).then(|| link.url("********")),
            "exists": server.databases.exists(link.engine, &link.database),
        })
    });
    Reply::ok(json!({ "domain": domain, "databases": databases.collect::<Value>() }))
}

fn create(server: &mut Server, call: &Call) -> Outcome {
    let wish: Wish = call.read()?;
    Engine::parse(&wish.engine)?;
    enqueue(server, call, Action::Create(wish), call.body["restart"].as_bool())
}

fn link(server: &mut Server, call: &Call) -> Outcome {
    if call.body["database"].is_null() {
        return Err(Refusal::unprocessable("Name the database").blaming("database"));
    }
    enqueue(server, call, Action::Link(call.read()?), call.body["restart"].as_bool())
}

fn unlink(server: &mut Server, call: &Call) -> Outcome {
    let (engine, database) = (Engine::parse(call.parameter("engine"))?, call.parameter("name").to_owned());
    enqueue(server, call, Action::Unlink { engine, database, drop: call.flag("drop")? }, call.query("restart")?)
}

/// The application restarts unless the call says otherwise.
fn enqueue(server: &mut Server, call: &Call, action: Action, restart: Option<bool>) -> Outcome {
    let domain = call.parameter("domain");
    server.application(domain)?;
    jobs::enqueue(server, call, domain, Task::Link(LinkChange { action, restart: restart.unwrap_or(true) })).receipt()
}

fn reveal_url(server: &mut Server, call: &Call) -> Outcome {
    let (domain, database) = (call.parameter("domain"), call.parameter("name"));
    let engine = Engine::parse(call.parameter("engine"))?;
    let link = server.application(domain)?.links.iter().find(|link| link.is_to(engine, database)).cloned();
    let link = link.ok_or_else(|| not_linked(database))?;
    let url = link.url(server.databases.password(&link.username));
    Reply::ok(json!({ "domain": domain, "engine": engine.name(), "database": database, "url": url }))
}
