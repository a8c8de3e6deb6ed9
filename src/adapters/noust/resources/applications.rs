//! Applications as the server lists them, and their creation.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, databases, given, stand_in, variables, without_nulls};
use crate::adapters::noust::Api;
use crate::adapters::noust::api::Call;
use crate::model::names::{Place, ResourceId, Site, Slug};
use crate::model::secret::Secret;
use crate::plan::facts::{Application, Attempt, AttemptOutcome, ByName, HealthGate, Limits};
use crate::plan::{NewApplication, Seed};

#[derive(Deserialize)]
struct Reply {
    apps: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    domain: String,
    status: String,
    app_type: Option<String>,
    source: Option<Secret>,
    branch: Option<String>,
    port: Option<u32>,
    team: Option<Slug>,
    project: Option<Slug>,
    environment: Option<Slug>,
    memory_max_mb: Option<u32>,
    cpu_quota_percent: Option<u32>,
    tasks_max: Option<u32>,
    health_path: Option<String>,
    health_expect: Option<String>,
    health_timeout: Option<u32>,
    last_deployment: Option<LastDeployment>,
    preview_parent: Option<String>,
    enabled: Option<bool>,
    zero_downtime: Option<bool>,
    unit: Option<String>,
    run_as: Option<String>,
    path: Option<String>,
    layout: Option<String>,
    start_command: Option<Secret>,
}

#[derive(Deserialize)]
struct LastDeployment {
    id: u64,
    status: String,
}

pub async fn list(api: &Api, site: &Site) -> Answer<ByName<Application>> {
    let Reply { apps } = api.get_all(site, "/apps").await?;
    Ok(apps.into_iter().map(application).collect())
}

pub async fn one(api: &Api, site: &Site, domain: &str) -> Answer<Application> {
    Ok(application(api.get(site, &format!("/apps/{domain}")).await?).1)
}

impl Api {
    pub(super) async fn application(&self, resource: &ResourceId) -> Answer<Application> {
        one(self, resource.site(), &resource.name()).await
    }

    /// In the server's words.
    pub async fn application_status(&self, application: &ResourceId) -> Answer<String> {
        let found: Entry = self.get(application.site(), &format!("/apps/{}", application.name())).await?;
        Ok(self.clean(&found.status))
    }
}

fn application(found: Entry) -> (String, Application) {
    let attempt = |deployment: LastDeployment| Attempt {
        id: deployment.id,
        outcome: match deployment.status.as_str() {
            "success" => AttemptOutcome::Succeeded,
            "queued" | "running" => AttemptOutcome::Unfinished,
            _ => AttemptOutcome::Failed,
        },
    };
    let builds_releases = found.layout.as_deref() == Some("releases");
    let application = Application {
        r#type: found.app_type.unwrap_or_default(),
        source: found.source,
        branch: given(found.branch),
        port: found.port,
        place: Place {
            team: found.team.unwrap_or_else(Slug::default_owner),
            project: found.project.unwrap_or_else(Slug::default_owner),
            environment: found.environment.unwrap_or_else(Slug::production),
        },
        limits: Limits {
            memory_max_mb: found.memory_max_mb,
            cpu_quota_percent: found.cpu_quota_percent,
            tasks_max: found.tasks_max,
        },
        gate: HealthGate {
            path: given(found.health_path),
            expect: given(found.health_expect),
            timeout: found.health_timeout,
        },
        status: found.status.into(),
        last_deployment: found.last_deployment.map(attempt),
        is_preview: given(found.preview_parent).is_some(),
        starts_at_boot: found.enabled == Some(true),
        is_blue_green: found.zero_downtime == Some(true),
        builds_releases,
        is_stand_in: found.start_command.is_some_and(|command| command.expose().starts_with(stand_in::START)),
        unit: given(found.unit),
        account: given(found.run_as),
        folder: given(found.path).map(|path| if builds_releases { path + "/current" } else { path }),
    };
    (found.domain, application)
}

pub fn create(application: &ResourceId, new: &NewApplication) -> Call {
    let image = if let Seed::Image(reference) = &new.seed { Some(reference) } else { None };
    let body = json!({
        "domain": application.name(),
        "source": new.source.as_ref().filter(|_| image.is_none()).map(Secret::expose),
        "container": image.map(|reference| json!({ "image": reference })),
        // The server changes the source of no other.
        "layout": (new.seed == Seed::StandIn).then_some("releases"),
        "recipe": new.recipe,
        "app_type": new.r#type,
        "branch": new.branch,
        "port": new.port,
        "ssl": new.ssl,
        "team": new.place.team,
        "project": new.place.project,
        "environment": new.place.environment,
        "env_vars": variables::exposed(&new.variables),
        "database": new.database.as_ref().map(databases::describe),
        "memory_max_mb": new.limits.memory_max_mb,
        "cpu_quota_percent": new.limits.cpu_quota_percent,
        "tasks_max": new.limits.tasks_max,
        "health_path": new.gate.path,
        "health_expect": new.gate.expect,
        "health_timeout": new.gate.timeout,
    });
    Call::write(Method::POST, application.site(), "/apps", without_nulls(body))
}
