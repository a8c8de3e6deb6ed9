//! What the server could create: asked only to foresee a refusal.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;

use super::Answer;
use crate::adapters::noust::api::Call;
use crate::adapters::noust::{Api, Cause, wire};
use crate::model::names::{Domain, Site, Slug};
use crate::model::secret::Secret;
use crate::plan::facts::{ByName, Judgement, Names};

impl Api {
    pub(super) async fn recipes(&self, site: &Site) -> Answer<ByName<Judgement>> {
        let recipe = |recipe: wire::Recipe| {
            let reason = || {
                format!(
                    "the recipe {} is not available: {}",
                    recipe.name,
                    recipe.unavailable_reason.unwrap_or_default()
                )
            };
            let judgement = if recipe.available { Ok(recipe.app_type.unwrap_or_default()) } else { Err(reason()) };
            (recipe.name, judgement)
        };
        self.list(site, "/recipes", recipe).await
    }

    pub(super) async fn all_databases(&self, site: &Site) -> Answer<BTreeSet<(String, String)>> {
        let present =
            self.items::<wire::Database>(site, "/databases/databases").await?.filter(|database| !database.missing);
        Ok(present.map(|database| (database.engine, database.name)).collect())
    }

    pub(super) async fn shared_variables(&self, site: &Site, scope: &[Slug]) -> Answer<Names> {
        let path: String = ["teams", "projects", "environments"]
            .iter()
            .zip(scope)
            .map(|(level, slug)| format!("/{level}/{slug}"))
            .collect();
        let route = if scope.is_empty() { "/variables/server".into() } else { format!("{path}/variables") };
        match self.list(site, &route, |variable: wire::Named| variable.name).await {
            // A place that is still to be created shares nothing.
            Err(error) if error.cause == Cause::NotFound => Ok(Names::new()),
            answer => answer,
        }
    }

    pub(super) async fn inspect_source(&self, site: &Site, source: &Secret, branch: Option<&str>) -> Answer<Judgement> {
        self.inspect(site, "/apps/inspect", source, branch).await
    }

    /// Through the application, which may have a key of its own for the repository.
    pub(super) async fn inspect_branch(
        &self,
        site: &Site,
        domain: &Domain,
        source: &Secret,
        branch: &str,
    ) -> Answer<Judgement> {
        self.inspect(site, &format!("/apps/{domain}/source/plan"), source, Some(branch)).await
    }

    async fn inspect(&self, site: &Site, route: &str, source: &Secret, branch: Option<&str>) -> Answer<Judgement> {
        let call = Call::question(Method::POST, site, route, json!({ "source": source.expose(), "branch": branch }));
        match self.call::<wire::Inspection>(&call).await {
            Ok(inspection) => Ok(Ok(inspection.app_type.unwrap_or_default())),
            Err(error) if error.code == "sourceerror" => Ok(Err(gist(&error.message))),
            // Some sources cannot be inspected, or not in time, and still deploy.
            Err(error) if error.code == "timeout" || (error.cause == Cause::Refused && !error.is_about_the_site()) => {
                Ok(Ok(String::new()))
            }
            Err(error) => Err(error),
        }
    }
}

/// The first and the last line: between them is git's progress, with a new temporary folder each time.
fn gist(message: &str) -> String {
    let mut lines = message.lines();
    lines.next().into_iter().chain(lines.last()).collect::<Vec<_>>().join(": ")
}
