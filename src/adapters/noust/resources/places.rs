//! Teams, projects and environments, and moving an application between them.

use std::collections::BTreeMap;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, write_to};
use crate::adapters::noust::Api;
use crate::adapters::noust::api::Call;
use crate::model::names::{Place, ResourceId, Site, Slug};
use crate::plan::facts::{Names, Project};

pub async fn teams(api: &Api, site: &Site) -> Answer<Names> {
    #[derive(Deserialize)]
    struct Reply {
        teams: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        slug: String,
    }
    let Reply { teams } = api.get(site, "/teams").await?;
    Ok(teams.into_iter().map(|team| team.slug).collect())
}

/// By their team and their slug.
pub async fn projects(api: &Api, site: &Site) -> Answer<BTreeMap<(Slug, Slug), Project>> {
    #[derive(Deserialize)]
    struct Reply {
        projects: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        team: Slug,
        slug: Slug,
        name: String,
        environments: Vec<String>,
    }
    let Reply { projects } = api.get(site, "/projects").await?;
    let project = |Entry { team, slug, name, environments }| {
        ((team, slug), Project { name, environments: environments.into_iter().collect() })
    };
    Ok(projects.into_iter().map(project).collect())
}

pub fn create_project(resource: &ResourceId, team: &Slug, project: &Slug, name: &str) -> Call {
    let route = format!("/teams/{team}/projects");
    Call::write(Method::POST, resource.site(), &route, json!({ "slug": project, "name": name }))
}

pub fn create_environment(resource: &ResourceId, Place { team, project, environment }: &Place) -> Call {
    let route = format!("/teams/{team}/projects/{project}/environments");
    Call::write(Method::POST, resource.site(), &route, json!({ "slug": environment, "name": environment }))
}

pub fn move_application(application: &ResourceId, Place { team, project, environment }: &Place) -> Call {
    write_to(application, Method::POST, "move", json!({ "team": team, "project": project, "environment": environment }))
}
