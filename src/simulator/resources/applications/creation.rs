//! Creating an application. Little is checked before the 202: most mistakes fail the job.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::health::Health;
use super::limits::Limits;
use super::links::{self, Wish};
use super::standby::Standby;
use super::{Application, Kind, Site, deployments, domains, variables};
use crate::simulator::repositories::{Commit, RECIPE_SOURCES};
use crate::simulator::resources::jobs::{self, Failure, Job, Task};
use crate::simulator::resources::machine::{OFFLINE_RECIPE, RECIPES, ROOT_RECIPE};
use crate::simulator::resources::teams::Place;
use crate::simulator::resources::uploads;
use crate::simulator::rules::names;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Route};

pub const ROUTES: &[Route] = &[Route::new("POST /apps", "apps.manage", create)];

const FIRST_PORT: u16 = 3000;

#[derive(Deserialize)]
struct Order {
    domain: String,
    source: Option<String>,
    recipe: Option<String>,
    app_type: Option<String>,
    branch: Option<String>,
    port: Option<u16>,
    ssl: Option<bool>,
    #[serde(default)]
    env_vars: BTreeMap<String, String>,
    health_path: Option<String>,
    health_expect: Option<String>,
    health_timeout: Option<i64>,
    database: Option<Wish>,
}

/// An accepted order, waiting in a job.
pub struct Creation {
    order: Order,
    source: String,
    place: Place,
    port: u16,
    limits: Limits,
    health: Health,
}

fn create(server: &mut Server, call: &Call) -> Outcome {
    let order: Order = call.read()?;
    let domain = names::domain(&order.domain)?;
    // An earlier creation that is still queued has recorded nothing, so this does not see it.
    if server.applications.contains_key(&domain) {
        return Err(Refusal::new(409, "conflict", format!("{domain} exists")));
    }
    let creation = Creation {
        source: order.source(&domain)?,
        place: server.teams.resolve(call, Place::default_of(call.caller.team), call.read()?)?,
        port: choose_port(server, order.port)?,
        limits: call.read::<Limits>()?.checked(&server.machine)?,
        health: order.health().checked()?,
        order,
    };
    jobs::enqueue(server, call, &domain, Task::Create(Arc::new(creation))).receipt()
}

/// The port is not reserved, so two creations in the queue are given the same one.
fn choose_port(server: &Server, wanted: Option<u16>) -> Result<u16, Refusal> {
    let is_free = |port: &u16| !server.applications.values().any(|application| application.holds_port(*port));
    let free = wanted.map_or(FIRST_PORT..=u16::MAX, |port| port..=port).find(is_free);
    free.ok_or_else(|| Refusal::new(400, "portconflicterror", "Another application has the port"))
}

impl Order {
    fn source(&self, domain: &str) -> Result<String, Refusal> {
        match (&self.source, &self.recipe) {
            (Some(source), None) => Ok(source.clone()),
            (None, Some(recipe)) if recipe == ROOT_RECIPE => {
                Err(Refusal::invalid("Accept that it is root on the server"))
            }
            (None, Some(recipe)) if !RECIPES.iter().any(|(name, _)| name == recipe) => {
                Err(Refusal::new(400, "recipenotfounderror", format!("There is no recipe {recipe}")))
            }
            (None, Some(_)) if self.database.is_some() => Err(Refusal::invalid("A recipe chooses its own database")),
            (None, Some(_)) => Ok(format!("{RECIPE_SOURCES}{}", names::unit(domain))),
            (Some(_), Some(_)) => Err(Refusal::new(400, "recipeerror", "A recipe brings its own source")),
            (None, None) => Err(Refusal::invalid("Give a source or a recipe")),
        }
    }

    fn health(&self) -> Health {
        let from_recipe = |value: &str| self.recipe.as_ref().map(|_| value.to_owned());
        Health {
            path: self.health_path.clone().or_else(|| from_recipe("/")),
            expect: self.health_expect.clone().or_else(|| from_recipe("200")),
            timeout: self.health_timeout,
            ..Health::default()
        }
    }
}

impl Creation {
    /// Makes the database, which no failure removes, and records the application, still stopped and unlinked.
    pub fn begin(&self, server: &mut Server, job: &Job) -> Result<(), Failure> {
        if let Some(wish) = &self.order.database {
            wish.provide(server, &job.domain)?;
        }
        let commit = self.fetch(server)?;
        // The second of two creations of one domain deploys over the first.
        if !server.applications.contains_key(&job.domain) {
            let application = self.application(&job.domain, self.kind(server, &commit)?);
            let application = Application { is_obliging: server.repositories.has_everything, ..application };
            check_room(server, &application)?;
            server.applications.insert(job.domain.clone(), application);
        }
        deployments::begin(server, job, commit, self.order.ssl.unwrap_or(true));
        Ok(())
    }

    pub fn finish(&self, server: &mut Server, job: &Job) -> Result<(), Failure> {
        let outcome = self.configure(server, &job.domain).and_then(|()| deployments::finish(server, job));
        if let Err(failure) = &outcome {
            deployments::fail(server, job, failure);
            server.applications.retain(|domain, application| *domain != job.domain || application.site != Site::Absent);
        }
        outcome
    }

    fn fetch(&self, server: &Server) -> Result<Commit, Failure> {
        if let Some(upload) = self.source.strip_prefix(uploads::SCHEME).and_then(|id| server.uploads.get(id)) {
            return Ok(Commit::of_upload(upload.start_command()));
        }
        match self.order.recipe.as_deref() {
            None | Some(OFFLINE_RECIPE) => Ok(server.repositories.head(&self.source, self.order.branch.as_deref())?),
            Some(recipe) => Err(Failure(format!("The download of {recipe} failed"))),
        }
    }

    fn kind(&self, server: &Server, commit: &Commit) -> Result<Kind, Failure> {
        match (self.order.app_type.as_deref().unwrap_or("auto"), commit.kind) {
            ("auto", kind) | ("static", kind @ Kind::Static) | ("python", kind @ Kind::Python) => Ok(kind),
            ("static", _) if server.repositories.has_everything => Ok(Kind::Static),
            (other, _) => Err(Failure(format!("{} cannot be deployed as the type {other}", self.source))),
        }
    }

    fn application(&self, domain: &str, kind: Kind) -> Application {
        Application {
            domain: domain.to_owned(),
            kind,
            source: self.source.clone(),
            branch: self.order.branch.clone(),
            place: self.place.clone(),
            port: (kind != Kind::Static).then_some(self.port),
            limits: self.limits.clone(),
            health: self.health.clone(),
            variables: BTreeMap::new(),
            aliases: BTreeMap::new(),
            links: Vec::new(),
            marked: Default::default(),
            mounts: BTreeMap::new(),
            declared: Default::default(),
            releases: Vec::new(),
            baseline: Default::default(),
            unit: Default::default(),
            standby: Standby::new(kind),
            site: Site::Absent,
            is_obliging: false,
            last_look: None,
        }
    }

    /// A static application silently loses all its variables, and any other loses those that the unit sets.
    fn configure(&self, server: &mut Server, domain: &str) -> Result<(), Failure> {
        if server.application(domain)?.kind != Kind::Static {
            let mut kept = self.order.env_vars.clone();
            kept.retain(|name, _| !variables::SET_BY_THE_UNIT.contains(&name.as_str()));
            if let Some((name, _)) = kept.iter().find(|(_, value)| value.contains(char::is_control)) {
                return Err(Failure(format!("The value of {name} holds a control character")));
            }
            variables::store(server, domain, &kept)?;
        }
        self.order.database.as_ref().map_or(Ok(()), |wish| links::attach(server, domain, wish))
    }
}

fn check_room(server: &Server, application: &Application) -> Result<(), Failure> {
    if server.abandoned_directories.contains(&application.domain) {
        return Err(Failure(format!("{} is not empty", application.directory())));
    }
    if let Some(owner) = domains::owner_of(server, &application.domain) {
        return Err(Failure(format!("{} is a name of {}", application.domain, owner.domain)));
    }
    if application.port.is_some() {
        choose_port(server, application.port)?;
    }
    Ok(())
}
