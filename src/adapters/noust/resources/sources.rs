//! What an application can be made from: types, recipes and repositories.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, Items, given};
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, Cause};
use crate::model::names::{Domain, Revision, Site};
use crate::model::secret::Secret;
use crate::plan::facts::{ByName, Judgement, Names};

pub async fn types(api: &Api, site: &Site) -> Answer<Names> {
    #[derive(Deserialize)]
    struct Reply {
        types: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        r#type: String,
    }
    let Reply { types } = api.get(site, "/apps/types").await?;
    Ok(types.into_iter().map(|known| known.r#type).collect())
}

pub async fn recipes(api: &Api, site: &Site) -> Answer<ByName<Judgement>> {
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        app_type: Option<String>,
        available: bool,
        unavailable_reason: Option<String>,
        /// In what way, if whoever signs in to it is root on the server.
        root_equivalent: Option<String>,
    }
    let Items { items } = api.get(site, "/recipes").await?;
    let recipe = |Entry { name, app_type, available, unavailable_reason, root_equivalent }| {
        let judgement = match (available, given(root_equivalent)) {
            (false, _) => {
                Err(format!("the recipe {name} is not available: {}", unavailable_reason.unwrap_or_default()))
            }
            (true, Some(_)) => Err(format!(
                "the recipe {name} gives its users root on the server, which a person has to accept: \
                 run `noust recipe install {name} -d DOMAIN --accept-root-equivalent` there first"
            )),
            (true, None) => Ok(app_type.unwrap_or_default()),
        };
        (name, judgement)
    };
    Ok(items.into_iter().map(recipe).collect())
}

/// By the domain that each was installed as.
pub async fn installed_recipes(api: &Api, site: &Site) -> Answer<ByName<String>> {
    #[derive(Deserialize)]
    struct Entry {
        domain: String,
        recipe: String,
    }
    let Items::<Entry> { items } = api.get(site, "/recipes/installed").await?;
    Ok(items.into_iter().map(|found| (found.domain, found.recipe)).collect())
}

pub async fn inspect(api: &Api, site: &Site, source: &Secret, branch: Option<&str>) -> Answer<Judgement> {
    inspect_at(api, site, "/apps/inspect", source, branch).await
}

/// Through the application, which may have a key of its own for the repository.
pub async fn inspect_branch(
    api: &Api,
    site: &Site,
    domain: &Domain,
    source: &Secret,
    branch: &str,
) -> Answer<Judgement> {
    inspect_at(api, site, &format!("/apps/{domain}/source/plan"), source, Some(branch)).await
}

/// `None` where the server cannot tell.
pub async fn head(
    api: &Api,
    site: &Site,
    application: Option<&Domain>,
    source: &Secret,
    branch: Option<&str>,
) -> Answer<Option<Revision>> {
    #[derive(Deserialize)]
    struct Reply {
        #[serde(alias = "commit")]
        head: Option<String>,
    }
    let route = application.map_or("/apps/inspect".into(), |domain| format!("/apps/{domain}/source/plan"));
    match api.call(&inspection(site, &route, source, branch)).await {
        Ok(Reply { head }) => Ok(head.and_then(|commit| commit.parse().ok())),
        Err(error) if error.code == "timeout" || (error.cause == Cause::Refused && !error.is_about_the_site()) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

async fn inspect_at(api: &Api, site: &Site, route: &str, source: &Secret, branch: Option<&str>) -> Answer<Judgement> {
    #[derive(Deserialize)]
    struct Reply {
        app_type: Option<String>,
    }
    match api.call(&inspection(site, route, source, branch)).await {
        Ok(Reply { app_type }) => Ok(Ok(app_type.unwrap_or_default())),
        Err(error) if error.code == "sourceerror" => Ok(Err(gist(&error.message))),
        // Some sources cannot be inspected, or not in time, and still deploy.
        Err(error) if error.code == "timeout" || (error.cause == Cause::Refused && !error.is_about_the_site()) => {
            Ok(Ok(String::new()))
        }
        Err(error) => Err(error),
    }
}

fn inspection(site: &Site, route: &str, source: &Secret, branch: Option<&str>) -> Call {
    Call::dry_run("apps.manage", Method::POST, site, route, json!({ "source": source.expose(), "branch": branch }))
}

/// The first and the last line: between them is git's progress, with a new temporary folder each time.
fn gist(message: &str) -> String {
    let mut lines = message.lines();
    lines.next().into_iter().chain(lines.last()).collect::<Vec<_>>().join(": ")
}
