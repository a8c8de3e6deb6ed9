//! What an application runs, what is saved and not yet in it, and the restart or deployment that brings that in.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Items, given, write_to};
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, ApiError, Cause, Sent};
use crate::model::names::{ResourceId, Site};
use crate::plan::facts::{Pending, Release};
use crate::plan::{Activation, Way};

pub async fn pending(api: &Api, site: &Site, domain: &str) -> Answer<Pending> {
    #[derive(Deserialize)]
    struct Entry {
        area: String,
        key: String,
        needs: String,
    }
    let mut pending = Pending::default();
    for item in api.get::<Items<Entry>>(site, &format!("/apps/{domain}/pending")).await?.items {
        pending.variables.extend((item.area == "environment").then(|| item.key.clone()));
        let keys = match item.needs.as_str() {
            "restart" => &mut pending.restart,
            "rebuild" => &mut pending.rebuild,
            _ => &mut pending.next_deploy,
        };
        keys.insert(match (item.area.as_str(), item.key.as_str()) {
            ("environment", name) | (name, "") => name.to_owned(),
            (area, key) => format!("{area}.{key}"),
        });
    }
    Ok(pending)
}

/// What the server remembers of an application's builds, the newest first.
pub(super) struct History {
    /// Empty for an application that is updated in place.
    pub releases: Vec<Build>,
    pub succeeded: Vec<Deployment>,
}

#[derive(Deserialize)]
pub(super) struct Build {
    id: String,
    pub commit: Option<String>,
    pub active: bool,
    #[serde(default)]
    pub status: String,
}

#[derive(Deserialize)]
pub(super) struct Deployment {
    status: String,
    pub git_commit: Option<String>,
    git_branch: Option<String>,
    release_id: Option<String>,
    pub job_id: Option<String>,
}

impl History {
    pub async fn read(api: &Api, site: &Site, domain: &str) -> Answer<Self> {
        let releases = match api.get::<Items<Build>>(site, &format!("/apps/{domain}/releases")).await {
            Ok(releases) => releases.items,
            Err(error) if error.cause == Cause::Refused && !error.is_about_the_site() => Vec::new(),
            Err(error) => return Err(error),
        };
        let Items::<Deployment> { items: mut succeeded } =
            api.get(site, &format!("/deployments?domain={domain}&status=success&limit=20")).await?;
        succeeded.retain(|deployment| deployment.status == "success");
        Ok(Self { releases, succeeded })
    }

    /// After a rollback, the live release is not the one that was built last.
    pub fn live(&self) -> Release {
        let active = self.releases.iter().find(|release| release.active);
        let of_active =
            |built: &&Deployment| active.is_some_and(|active| built.release_id.as_ref() == Some(&active.id));
        let built = self.succeeded.iter().find(of_active).or(self.succeeded.first());
        Release {
            exists: built.is_some(),
            commit: given(active.and_then(|active| active.commit.clone()).or_else(|| built?.git_commit.clone())),
            branch: given(built.and_then(|built| built.git_branch.clone())),
        }
    }
}

pub async fn live(api: &Api, site: &Site, domain: &str) -> Answer<Release> {
    Ok(History::read(api, site, domain).await?.live())
}

impl Api {
    pub async fn live_release(&self, application: &ResourceId) -> Answer<Release> {
        live(self, application.site(), &application.name()).await
    }

    /// A deployment after this one that changed the schema of a database. One that failed may have done so too.
    pub async fn migration_since(&self, application: &ResourceId, deployment: u64) -> Answer<Option<u64>> {
        #[derive(Deserialize)]
        struct Deployment {
            id: u64,
            #[serde(default)]
            schema_changed: bool,
        }
        let route = format!("/deployments?domain={}&limit=50", application.name());
        let Items::<Deployment> { items } = self.get(application.site(), &route).await?;
        Ok(items.iter().find(|later| later.id > deployment && later.schema_changed).map(|later| later.id))
    }

    pub async fn activate(&self, Activation { resource, way, .. }: &Activation) -> Answer<Sent> {
        // Without `force`, the server may say from its cache that the former branch has nothing new.
        let (verb, body) = match way {
            Way::Restart => ("restart", json!({})),
            // Without `no_cache`, it would bring back an earlier build of that commit, with the settings of then.
            Way::Rebuild(commit) => ("deploy", json!({ "force": true, "commit": commit, "no_cache": true })),
            Way::Rollback(commit) => ("deploy", json!({ "force": true, "commit": commit })),
            Way::Deploy => ("deploy", json!({ "force": true })),
        };
        self.start_anew(&Call { recurs: true, ..write_to(resource, Method::POST, verb, body) }).await
    }

    /// Sends a restart or a deployment.
    pub(in crate::adapters::noust) async fn start_anew(&self, call: &Call) -> Answer<Sent> {
        let reply: Value = self.call(call).await?;
        match reply["results"].get(0) {
            Some(result) if result["job_id"].is_null() => Err(ApiError::new(
                Cause::Refused,
                self.clean(&format!("the server queued no deployment: {} {}", result["status"], result["detail"])),
            )),
            result => self.interpret(result.unwrap_or(&reply)),
        }
    }
}
