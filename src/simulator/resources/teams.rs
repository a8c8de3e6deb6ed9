//! Teams, their projects, and the projects' environments.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::simulator::rules::names;
use crate::simulator::server::Server;
use crate::simulator::wire::{Call, Outcome, Refusal, Reply, Route};

pub const ROUTES: &[Route] = &[
    Route::new("GET /teams", "teams.read", list_teams),
    Route::new("GET /teams/mine", "self", own_teams),
    Route::new("DELETE /teams/{team}/projects/{project}", "teams.manage", delete_project),
    Route::new("POST /teams", "teams.manage", create_team).whole_server(),
    Route::new("GET /projects", "teams.read", list_projects),
    Route::new("GET /teams/{team}/projects", "teams.read", list_projects),
    Route::new("POST /teams/{team}/projects", "teams.manage", create_project),
    Route::new("PATCH /teams/{team}/projects/{project}", "teams.manage", rename_project),
    Route::new("POST /teams/{team}/projects/{project}/environments", "teams.manage", create_environment),
];

const DEFAULT: &str = "default";
const PRODUCTION: &str = "production";

/// Where an application lives.
#[derive(Clone)]
pub struct Place {
    pub team: String,
    pub project: String,
    pub environment: String,
}

impl Place {
    pub fn default_of(team: Option<&str>) -> Self {
        Self { team: team.unwrap_or(DEFAULT).into(), project: DEFAULT.into(), environment: PRODUCTION.into() }
    }
}

/// The parts of a place that a request names.
#[derive(Default, PartialEq, Deserialize)]
pub struct Destination {
    team: Option<String>,
    project: Option<String>,
    environment: Option<String>,
}

pub struct Team {
    pub name: String,
    projects: BTreeMap<String, Project>,
}

impl Team {
    fn new(name: &str) -> Self {
        Self { name: name.into(), projects: BTreeMap::from([(DEFAULT.into(), Project::new("Default"))]) }
    }

    fn describe(&self, slug: &str) -> Value {
        json!({ "slug": slug, "name": self.name })
    }
}

#[derive(Serialize)]
pub struct Project {
    name: String,
    environments: Vec<String>,
}

impl Project {
    fn new(name: &str) -> Self {
        Self { name: name.into(), environments: vec![PRODUCTION.into()] }
    }

    fn describe(&self, team: &str, slug: &str) -> Value {
        json!({ "team": team, "slug": slug, "name": self.name, "environments": self.environments })
    }
}

pub struct Teams(pub BTreeMap<String, Team>);

impl Default for Teams {
    fn default() -> Self {
        Self(BTreeMap::from([(DEFAULT.into(), Team::new("Default"))]))
    }
}

impl Teams {
    pub fn ensure(&mut self, slug: &str) {
        self.0.entry(slug.into()).or_insert_with(|| Team::new(slug));
    }

    /// Each project, with its team's slug and its own.
    pub fn projects(&self) -> impl Iterator<Item = (&str, &str, &Project)> {
        self.0.iter().flat_map(|(team, Team { projects, .. })| {
            projects.iter().map(move |(slug, project)| (team.as_str(), slug.as_str(), project))
        })
    }

    /// The place that `destination` means from `origin`. Changing one part resets the omitted parts below it.
    pub fn resolve(&mut self, call: &Call, origin: Place, destination: Destination) -> Result<Place, Refusal> {
        let other_team = destination.team.filter(|team| *team != origin.team);
        let mut place = other_team.map_or(origin, |team| Place::default_of(Some(&team)));
        if let Some(project) = destination.project.filter(|project| *project != place.project) {
            place = Place { project, environment: PRODUCTION.into(), ..place };
        }
        place.environment = destination.environment.unwrap_or(place.environment);
        if !call.caller.sees(Some(&place.team)) {
            return Err(Refusal::missing("team", &place.team).blaming("team"));
        }
        self.check(&place.team, Some(&place.project), Some(&place.environment))?;
        Ok(place)
    }

    /// Refuses unless every part that is named exists.
    pub fn check(&mut self, team: &str, project: Option<&str>, environment: Option<&str>) -> Result<(), Refusal> {
        let Some(project) = project else { return self.team(team).map(drop) };
        let environments = &self.project(team, project)?.environments;
        match environment.filter(|slug| !environments.iter().any(|known| known == slug)) {
            Some(slug) => Err(Refusal::missing("environment", slug).blaming("environment")),
            None => Ok(()),
        }
    }

    fn team(&mut self, slug: &str) -> Result<&mut Team, Refusal> {
        self.0.get_mut(slug).ok_or_else(|| Refusal::missing("team", slug).blaming("team"))
    }

    fn project(&mut self, team: &str, slug: &str) -> Result<&mut Project, Refusal> {
        self.team(team)?.projects.get_mut(slug).ok_or_else(|| Refusal::missing("project", slug).blaming("project"))
    }
}

#[derive(Deserialize)]
struct Naming {
    name: String,
    slug: Option<String>,
}

fn name_and_slug(call: &Call) -> Result<(String, String), Refusal> {
    let Naming { name, slug } = call.read()?;
    let slug = names::slug(slug, &name)?;
    Ok((name, slug))
}

fn taken(slug: &str) -> Refusal {
    Refusal::new(409, "teamconflicterror", format!("The slug {slug} is taken")).blaming("slug")
}

fn list_teams(server: &mut Server, call: &Call) -> Outcome {
    let visible = server.teams.0.iter().filter(|(slug, _)| call.caller.sees(Some(slug)));
    let teams: Vec<_> = visible.map(|(slug, team)| team.describe(slug)).collect();
    Reply::ok(json!({ "teams": teams, "total": teams.len() }))
}

fn own_teams(_: &mut Server, call: &Call) -> Outcome {
    Reply::ok(json!({ "active": null, "sees_all": call.caller.team.is_none() }))
}

fn delete_project(server: &mut Server, call: &Call) -> Outcome {
    let (team, slug) = (call.parameter("team"), call.parameter("project"));
    server.teams.project(team, slug)?;
    server.teams.team(team)?.projects.remove(slug);
    Reply::ok(json!({ "success": true }))
}

fn create_team(server: &mut Server, call: &Call) -> Outcome {
    let (name, slug) = name_and_slug(call)?;
    if server.teams.0.contains_key(&slug) {
        return Err(taken(&slug));
    }
    Reply::created(server.teams.0.entry(slug.clone()).or_insert(Team::new(&name)).describe(&slug))
}

fn list_projects(server: &mut Server, call: &Call) -> Outcome {
    let wanted = call.optional_parameter("team").map(str::to_owned).or(call.query("team")?);
    let projects: Vec<_> = (server.teams.projects())
        .filter(|(team, ..)| call.caller.sees(Some(team)) && wanted.as_ref().is_none_or(|wanted| wanted == team))
        .map(|(team, slug, project)| project.describe(team, slug))
        .collect();
    Reply::ok(json!({ "projects": projects, "total": projects.len() }))
}

fn create_project(server: &mut Server, call: &Call) -> Outcome {
    let (team, (name, slug)) = (call.parameter("team"), name_and_slug(call)?);
    let projects = &mut server.teams.team(team)?.projects;
    if projects.contains_key(&slug) {
        return Err(taken(&slug));
    }
    Reply::created(projects.entry(slug.clone()).or_insert(Project::new(&name)).describe(team, &slug))
}

fn rename_project(server: &mut Server, call: &Call) -> Outcome {
    let (team, slug) = (call.parameter("team"), call.parameter("project"));
    let project = server.teams.project(team, slug)?;
    project.name = call.read::<Naming>()?.name;
    Reply::ok(project.describe(team, slug))
}

fn create_environment(server: &mut Server, call: &Call) -> Outcome {
    let (team, project) = (call.parameter("team"), call.parameter("project"));
    let (name, slug) = name_and_slug(call)?;
    let environments = &mut server.teams.project(team, project)?.environments;
    if environments.contains(&slug) {
        return Err(taken(&slug));
    }
    environments.push(slug.clone());
    Reply::created(json!({ "team": team, "project": project, "slug": slug, "name": name }))
}
